#include "harness/explore/diff_case.h"

#include "harness/explore/failure.h"

namespace oipcheck::harness {
namespace {

void end_as(CaseResult ending, CaseResult& result) {
  result.skip({ending.reason, ending.skip_cause});
  result.findings = std::move(ending.findings);
  result.failures = std::move(ending.failures);
}

// Returns whether the finding could come from a reference that does not repeat itself.
bool may_be_variation(const conformance::Finding& finding) {
  return is_a_difference(finding) || (finding.evidence && !got_no_reply(finding));
}

}  // namespace

Status diff_case(const fixtures::Case& fixture, Wire wire, const Reference& reference, Target& target,
                 RunSettings settings, CaseResult& result) {
  OIP_ASSIGN(const std::shared_ptr<const fixtures::Case> whole, fixtures::whole_of(fixture));
  fixtures::Case original = *whole;
  original.probe.reset();
  for (const fixtures::Step& step : original.steps) {
    if (!step.exchanges.empty()) result.model = step.exchanges.front().model();
  }
  OIP_ASSIGN(Consultation answers, consult(reference, wire, original));
  if (answers.setback.has_ended()) {
    end_as(std::move(answers.setback), result);
    return {};
  }

  const CaseResult blank = result;
  OIP_TRY(run_against(reference, answers, wire, target, settings, result));
  const bool streams = std::ranges::any_of(original.steps, &fixtures::Step::streamed);
  if (!result.findings.empty() && (streams || std::ranges::all_of(result.findings, may_be_variation))) {
    OIP_ASSIGN(const Variation variation, find_variation(reference, wire, original, answers));
    if (variation.wholly) {
      // Whatever varies, a server that serves nothing differs from a reference that never refuses.
      if (!result.inferred && !variation.refuses) return {};
      result = blank;
      result.skip({std::string(kNotDeterministic)});
      return {};
    }
    if (!variation.names_an_output()) return {};
    result = blank;
    const bool compares_contents = set_aside(variation, answers.scenario, result);
    OIP_TRY(run_against(reference, answers, wire, target, settings, result));
    if (!compares_contents && !result.has_ended()) result.skip({std::string(kNotDeterministic)});
  }
  if (result.has_ended()) return {};

  CaseResult& both_refuse = answers.if_both_refuse;
  // A reason says that the protocol leaves the request optional.
  if (!both_refuse.reason.empty() && !settings.strict && !fixture.strict) both_refuse.findings.clear();
  end_as(std::move(both_refuse), result);
  return {};
}

}  // namespace oipcheck::harness
