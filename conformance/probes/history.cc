#include "conformance/probes/history.h"

namespace oipcheck::conformance {
namespace {

ProbeContext::Script for_models(bool that_keep_state, HistoryScript script) {
  return [=](ProbeContext& probe) {
    if (probe.model().echo) probe.does_not_apply("an echo's answers are each compared with its inputs");
    if (probe.model().keeps_state() != that_keep_state)
      probe.does_not_apply(that_keep_state ? "the model is not known to keep state"
                                           : "the model keeps state");
    RequestMaker maker(probe);
    script(probe, maker);
  };
}

}  // namespace

void add_history_script(Probes& probes, const char* name, const std::vector<Wire>& wires,
                        HistoryScript script) {
  probes.push_back({"infer.no-history", name, wires, for_models(/*that_keep_state=*/false, script)});
  probes.push_back({"sequence.fresh-start", name, wires, for_models(/*that_keep_state=*/true, script)});
}

Experiment after(ProbeContext& probe, const InferRequest& earlier, const InferRequest& observed) {
  return [&probe, earlier, observed](unsigned /*run*/) {
    tell_model(probe, earlier);
    return Answers{ask_model(probe, observed)};
  };
}

void expect_no_trace(ProbeContext& probe, const InferRequest& observed, const InferRequest& usual_earlier,
                     const InferRequest& other_earlier, std::string_view what) {
  expect_relation(probe, {.circumstance = fmt::format("after {}, the same request gets another answer", what),
                          .usual = after(probe, usual_earlier, observed),
                          .varied = after(probe, other_earlier, observed)});
}

}  // namespace oipcheck::conformance
