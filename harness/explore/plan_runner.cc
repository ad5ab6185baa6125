#include "harness/explore/plan_runner.h"

#include "fixtures/format/wire_support.h"
#include "harness/compare/judge_reply.h"
#include "transport/endpoint/interruption.h"

namespace oipcheck::harness {
namespace {

// Returns the result of a plan to which the reference gave no usable answer.
CaseResult result_of_setback(const ExploredModel& explored, const Consultation& answers) {
  CaseResult result = answers.setback;
  const auto shows = [&](conformance::Symptom symptom) {
    return std::ranges::count(result.findings, symptom, &conformance::Finding::symptom) > 0;
  };
  // It serves the plain request, and what it makes of this one says nothing about the other side.
  std::string why;
  if (explored.diffs() && shows(conformance::Symptom::kDropped))
    why = "the reference drops the connection on some requests, which are not compared";
  // A server may refuse a request by ending its stream.
  if (explored.decoupled() && shows(conformance::Symptom::kRefusal) &&
      ends_with_an_error_status(result.failures.front().steps.back()))
    why = "the reference ends the stream with an error on some requests, which are not compared";
  if (!why.empty()) return {.reason = why, .caveats = {why}};
  if (result.failures.empty()) result.failures = {answers.scenario};
  return result;
}

}  // namespace

Result<CaseResult> PlanRunner::run(const ExploredModel& explored, const Plan& plan) {
  Consultation answers;
  return run(explored, plan, answers);
}

Result<CaseResult> PlanRunner::run(const ExploredModel& explored, const Plan& plan, Consultation& answers) {
  std::optional<fixtures::Case> requests = requests_of(explored, plan);
  if (!requests) return CaseResult{.reason = "no request could be judged"};
  CaseResult result;
  if (needs_the_reference(explored, plan)) {
    OIP_ASSIGN(answers, consult(*explored.reference, plan.wire, *requests));
    if (answers.setback.has_ended()) {
      result = result_of_setback(explored, answers);
      OIP_TRY(check_survival(explored, result));
      return result;
    }
    const bool compares_contents =
        set_aside(explored.variation, answers.scenario, result) || result.caveats.empty();
    if (!explored.diffs()) settle_expectations(explored, plan, answers.scenario);
    OIP_TRY(run_against(*explored.reference, answers, plan.wire, target_, settings_, result));
    if (explored.diffs() && !compares_contents && !result.has_ended())
      result.skip({std::string(kNotDeterministic)});
  } else {
    settle_expectations(explored, plan, *requests);
    OIP_TRY(run_case(*requests, plan.wire, target_, settings_, result));
  }
  // An injected failure need not strike.
  std::erase_if(result.findings, [](const conformance::Finding& finding) {
    return finding.symptom == conformance::Symptom::kIdleFault;
  });
  drop_consequences(result.findings);
  OIP_TRY(check_survival(explored, result));
  last_sent_[&explored] = plan;
  return result;
}

Result<CaseResult> PlanRunner::run_and_learn(ExploredModel& explored, const Plan& plan,
                                             const FindingTest& is_new) {
  Consultation answers;
  OIP_ASSIGN(CaseResult result, run(explored, plan, answers));
  const auto is_a_new_difference = [&](const conformance::Finding& finding) {
    return is_a_difference(finding) && is_new(finding);
  };
  if (answers.replies.empty() || std::ranges::none_of(result.findings, is_a_new_difference)) return result;

  OIP_ASSIGN(const Variation variation,
             find_variation(*explored.reference, plan.wire, *requests_of(explored, plan), answers));
  if (variation.wholly) {
    std::erase_if(result.findings, is_a_difference);
    result.skip({"answers differ, but the reference does not repeat its own"});
    result.caveats.insert("some answers are not compared, since the reference does not repeat its own");
    return result;
  }
  if (!variation.names_an_output()) return result;
  explored.variation.outputs.insert(variation.outputs.begin(), variation.outputs.end());
  explored.variation.last_bits.insert(variation.last_bits.begin(), variation.last_bits.end());
  return run(explored, plan);
}

Result<CaseResult> PlanRunner::run_plain(const ExploredModel& explored, Wire wire,
                                         transport::Patience patience) {
  RunSettings settings = settings_;
  settings.patience = patience;
  CaseResult result;
  OIP_TRY(run_case(explored.plain_case(), wire, target_, settings, result));
  OIP_TRY(check_survival(explored, result));
  return result;
}

Status PlanRunner::check_survival(const ExploredModel& explored, const CaseResult& result) {
  if (result.findings.empty() || !target_.is_third_party()) return {};
  // This sends nothing unless a request has gone unanswered.
  Status loss = target_.open_for_questions({}).status();
  if (loss.ok() || transport::interrupted()) return loss;
  auto last_words = std::ranges::find_if(result.findings, got_no_reply);
  if (last_words == result.findings.end()) last_words = result.findings.begin();
  death_ = as_a_death({.finding = *last_words, .scenario = result.failures.front()}, loss);
  if (last_words->detail == kNeverArrived) prepend_last_plan(explored, *death_);
  return loss;
}

// A server may answer the request that kills it, and then only the next one shows its death. A request that
// kills it unanswered can look the same, since one that is lost on a kept-alive connection is sent again.
void PlanRunner::prepend_last_plan(const ExploredModel& explored, Failure& death) {
  death.finding.message += "\nthe connection failed, so the cause may also be an earlier request";
  Plan earlier = last_sent(explored);
  earlier.wire = death.scenario.wires.front();
  std::optional<fixtures::Case> before = requests_of(explored, earlier);
  if (!before || explored.decoupled() ||
      fixtures::wire_support_for(*before, earlier.wire).level == fixtures::WireSupport::Level::kImpossible)
    return;
  for (fixtures::Step& step : before->steps) {
    for (fixtures::Exchange& exchange : step.exchanges) {
      if (!exchange.expect.error) exchange.expect = fixtures::success_or_refusal();
    }
  }
  death.scenario.steps.insert(death.scenario.steps.begin(), before->steps.begin(), before->steps.end());
}

}  // namespace oipcheck::harness
