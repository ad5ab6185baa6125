#include "conformance/probes/agreement.h"

#include "conformance/probes/relation.h"

namespace oipcheck::conformance {

void expect_agreement(ProbeContext& probe, RuleId rule, ValidRequest reference, ValidRequest other,
                      std::string_view difference) {
  const std::vector<RequestedOutput> wanted = other.request.outputs;
  const auto answer_to = [&](ValidRequest& valid, unsigned run) {
    // A new id keeps a cache from answering.
    if (run > 0) valid.request.id = fmt::format("repeat-{}", run);
    Answer answer = answer_in("", probe.accept(valid));
    std::erase_if(answer.outputs, [&](const Tensor& output) {
      return !wanted.empty() && find_named(wanted, output.name) == nullptr;
    });
    return Answers{std::move(answer)};
  };
  expect_relation(probe, {.circumstance = std::string(difference),
                          .usual = [&](unsigned run) { return answer_to(reference, run); },
                          .varied = [&](unsigned run) { return answer_to(other, run); },
                          .closeness = Closeness::kLastBits,
                          .rule = rule});
}

}  // namespace oipcheck::conformance
