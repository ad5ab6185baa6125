// The parameters that steer a scheduler.
#include "backends/tensor/extensions.h"
#include "conformance/probes/inputs.h"
#include "conformance/probes/probes.h"
#include "conformance/probes/sequence_script.h"

namespace oipcheck::conformance {
namespace {

void accept_as_it_is(ProbeContext& probe, const InferRequest& request) {
  probe.accept({request});
  probe.applied(probe.rule());
}

ProbeContext::Script three_steps(bool text) {
  return [text](ProbeContext& probe) {
    const InferRequest plain = probe.plain();
    const auto& config = probe.model().config;
    if (config && config->ids_are_text.value_or(text) != text)
      probe.does_not_apply("the model takes the other kind of id");
    const Parameter id = fresh_sequence_id(text);
    for (const int step : {0, 1, 2}) accept_as_it_is(probe, in_sequence(plain, id, step == 0, step == 2));
  };
}

void no_sequence(ProbeContext& probe) {
  const InferRequest plain = probe.plain();
  if (plain.parameters.contains(kSequenceId)) probe.does_not_apply("the model needs a sequence");
  accept_as_it_is(probe, in_sequence(plain, std::int64_t{0}, false, false));
  // A server may have integer ids only.
  if (probe.model().advertises(kStringSequenceExtension))
    accept_as_it_is(probe, in_sequence(plain, std::string(), false, false));
}

void flag_without_id(ProbeContext& probe) {
  if (!probe.model().needs_sequences()) probe.does_not_apply("the model is not known to keep state");
  // With both, a server that takes it is left with no open sequence.
  probe.expect_refusal(in_sequence(probe.plain(), std::nullopt, true, true), "a sequence with no id",
                       probe.rule());
}

void priority_and_timeout(ProbeContext& probe) {
  constexpr std::int64_t kTenMinutes = 600'000'000;
  InferRequest request = probe.plain();
  for (const std::int64_t priority : {1, 0}) {
    request.parameters[kPriority] = priority;
    request.parameters[kQueueTimeout] = kTenMinutes;
    accept_as_it_is(probe, request);
  }
}

}  // namespace

void add_sequence_probes(Probes& probes) {
  probes.insert(
      probes.end(),
      {
          if_advertised(kSequenceExtension,
                        {"sequence.params", "three-steps", transport::kEveryForm, three_steps(false)}),
          if_advertised(kSequenceExtension,
                        {"sequence.params", "no-sequence", transport::kEveryForm, no_sequence}),
          if_advertised(kSequenceExtension,
                        {"sequence.needs-id", "flags-alone", transport::kEveryForm, flag_without_id}),
          if_advertised(kStringSequenceExtension,
                        {"sequence.string-id", "three-steps", transport::kEveryForm, three_steps(true)}),
          if_advertised(kScheduleExtension, {"schedule.params", "priority-and-timeout", transport::kEveryForm,
                                             priority_and_timeout}),
      });
}

}  // namespace oipcheck::conformance
