#include "harness/explore/explorer.h"

#include "fixtures/format/wire_support.h"
#include "harness/explore/shrinker.h"
#include "harness/explore/symptom.h"
#include "harness/runner/repro_model.h"
#include "transport/endpoint/interruption.h"

namespace oipcheck::harness {
namespace {

using Stopwatch = std::chrono::steady_clock;

std::size_t count_requests(const Plan& plan) {
  std::size_t count = 0;
  for (const PlannedStep& step : plan.steps) count += step.requests.size();
  return count;
}

std::string signature_of(const ExploredModel& explored, const conformance::Finding& finding, Wire wire) {
  return fmt::format("{} {} {}", explored.model.name, static_cast<int>(finding.severity),
                     signature_of_symptom(finding, wire));
}

// Why the form is left alone. A refusal is no excuse in a comparison, since the reference may take the form.
std::string excuse_of(const ExploredModel& explored, Wire wire) {
  const auto form = explored.model.forms.find(wire);
  if (form == explored.model.forms.end()) return "";
  const bool against_a_server = explored.diffs && !explored.reference->model;
  if (against_a_server && form->second.reply.refused()) return "";
  return form->second.excuse;
}

}  // namespace

std::vector<Task> Explorer::tasks_for(ExploredModel& explored) {
  std::vector<Task> tasks;
  for (const Wire wire : kWires) {
    for (const Theme theme : themes_for(explored, wire)) {
      const std::string id = fmt::format("{}/{}/{}/{}", explored.diffs ? "diff" : "explore",
                                         escape_path_segment(explored.model.name),
                                         kThemeNames.at(static_cast<std::size_t>(theme)), name_of(wire));
      tasks.push_back({{.id = id, .wire = std::string(name_of(wire))},
                       wire,
                       [this, &explored, wire, theme](CaseResult& result) {
                         return explore(explored, wire, theme, result);
                       }});
    }
  }
  return tasks;
}

Result<CaseResult> Explorer::try_plan(const ExploredModel& explored, const Plan& plan) {
  CaseResult result;
  std::optional<fixtures::Case> scenario = requests_of(explored, plan);
  if (!scenario) {
    result.skip({"no request could be judged"});
    return result;
  }
  const bool consulted = needs_the_reference(explored, plan);
  bool compares_contents = true;
  if (consulted) {
    OIP_ASSIGN(Consultation answers, consult(*explored.reference, plan.wire, *scenario));
    if (explored.diffs && std::ranges::count(answers.setback.findings, conformance::Symptom::kDropped,
                                             &conformance::Finding::symptom) > 0) {
      // It serves the plain request, and what it makes of this one says nothing about the other side.
      constexpr const char* kWhy =
          "the reference drops the connection on some requests, which are not compared";
      result.caveats.emplace(kWhy);
      result.skip({kWhy});
      return result;
    }
    if (answers.setback.has_ended()) {
      if (answers.setback.failures.empty()) answers.setback.failures = {*scenario};
      return std::move(answers.setback);
    }
    scenario = std::move(answers.scenario);
    compares_contents = set_aside(explored.variation, *scenario, result) || result.caveats.empty();
  }
  if (!explored.diffs) settle_expectations(explored, plan, *scenario);

  RunSettings settings = settings_;
  settings.keep_failures = true;
  OIP_TRY(consulted ? run_against(*explored.reference, *scenario, plan.wire, target_, settings, result)
                    : run_case(*scenario, plan.wire, target_, settings, result));
  last_sent_[&explored] = plan;
  // A planned fault need not strike, and then the request need not fail.
  std::erase_if(result.findings, [](const conformance::Finding& finding) {
    return finding.symptom == conformance::Symptom::kIdleFault ||
           finding.symptom == conformance::Symptom::kNoRefusal;
  });
  if (explored.diffs && !compares_contents && !result.has_ended())
    result.skip({std::string(kNotDeterministic)});
  return result;
}

Result<CaseResult> Explorer::judge_plan(ExploredModel& explored, const Plan& plan) {
  OIP_ASSIGN(CaseResult result, try_plan(explored, plan));
  const auto is_a_new_difference = [&](const conformance::Finding& finding) {
    return is_a_difference(finding) && !excuses_.contains(signature_of(explored, finding, plan.wire));
  };
  if (!needs_the_reference(explored, plan) || std::ranges::none_of(result.findings, is_a_new_difference))
    return result;

  // The failure has the answers that it was held against, up to the step that failed.
  const fixtures::Case& answered = result.failures.front();
  OIP_ASSIGN(const Variation variation,
             find_variation(*explored.reference, plan.wire, *requests_of(explored, plan), answered));
  if (variation.wholly) {
    std::erase_if(result.findings, is_a_difference);
    result.skip({"answers differ, but the reference does not repeat its own"});
    return result;
  }
  if (!variation.names_an_output()) return result;
  explored.variation.outputs.insert(variation.outputs.begin(), variation.outputs.end());
  explored.variation.last_bits.insert(variation.last_bits.begin(), variation.last_bits.end());
  return try_plan(explored, plan);
}

// No plan holds anything open by now, so a server that goes on refusing the plain request is at fault.
Status Explorer::check_whether_it_lasts(const ExploredModel& explored, Wire wire, CaseResult& result) {
  const std::pair key(&explored, transport_of(wire));
  if (!explored.model.works(wire) || busy_for_good_.contains(key)) return {};
  fixtures::Case plain{
      .steps = {{.exchanges = {{.request = *explored.model.plain, .expect = {.rule = "infer.ok"}}}}}};
  if (explored.own) plain.models = {*explored.own};
  RunSettings settings = settings_;
  settings.keep_failures = true;
  CaseResult check;
  for (int turn = 0; turn < kTriesOfARefusal; ++turn) {
    settings.patience = turn == 0 ? transport::Patience::kLong : transport::Patience::kNone;
    CaseResult again;
    OIP_TRY(run_case(plain, wire, target_, settings, again));
    const bool refused = std::ranges::count(again.findings, conformance::Symptom::kRefusal,
                                            &conformance::Finding::symptom) > 0;
    if (!refused && again.skip_cause != conformance::Skip::Cause::kTurnedAway) return {};
    if (turn == 0) check = std::move(again);
  }
  busy_for_good_.insert(key);
  const auto refusal =
      std::ranges::find(check.findings, conformance::Symptom::kRefusal, &conformance::Finding::symptom);
  if (refusal == check.findings.end()) {
    result.skip({check.reason + std::string(kForTooLong), conformance::Skip::Cause::kNoVerdict});
    return {};
  }
  refusal->message += "\nthe server took this request before, and oipcheck holds nothing open";
  result.findings.push_back(*refusal);
  result.failures.push_back(check.failures.front());
  return {};
}

Result<bool> Explorer::adopt(const ExploredModel& explored, const Plan& plan, Failure& failure) {
  std::optional<Failure> found;
  for (int repeat = 0; repeat < 2; ++repeat) {
    OIP_ASSIGN(const CaseResult result, try_plan(explored, plan));
    const auto same = std::ranges::find(result.findings, kind_of_symptom(failure.finding), kind_of_symptom);
    if (same == result.findings.end() || same->severity < failure.finding.severity) return false;
    found = {plan, *same, result.failures.front()};
  }
  // Another server could refuse an empty tensor, say, and so skip the saved case.
  if (fixtures::wire_support_for(found->scenario, Wire::kRestBinary).level >
      fixtures::wire_support_for(failure.scenario, Wire::kRestBinary).level)
    return false;
  failure = *std::move(found);
  return true;
}

Status Explorer::shrink(const ExploredModel& explored, const Plan& earlier, Failure& failure) {
  // Each try would cost a whole timeout, and may leave the server one worker short.
  if (failure.finding.symptom == conformance::Symptom::kTimeout) return {};
  constexpr std::size_t kMaxTries = 1000;
  const auto deadline = Stopwatch::now() + std::chrono::seconds(30);
  OIP_ASSIGN(bool repeats, adopt(explored, failure.plan, failure));
  if (!repeats && !explored.stateful()) {
    Plan both = failure.plan;
    both.steps.insert(both.steps.begin(), earlier.steps.begin(), earlier.steps.end());
    OIP_ASSIGN(repeats, adopt(explored, both, failure));
  }
  if (!repeats) failure.finding.message += "\nit does not happen every time";
  // After a success it goes on from the same place, and starts over only at the end.
  for (std::size_t tries = 0; std::exchange(repeats, false);) {
    std::vector<Plan> simpler = simpler_plans(explored, failure.plan);
    for (std::size_t next = 0;
         next < simpler.size() && ++tries <= kMaxTries && Stopwatch::now() < deadline;) {
      OIP_ASSIGN(const bool adopted, adopt(explored, simpler[next], failure));
      if (adopted) simpler = simpler_plans(explored, failure.plan);
      next += adopted ? 0 : 1;
      repeats = repeats || adopted;
    }
  }
  return {};
}

// If the server is lost meanwhile, the failure is reported as far as it has been shrunk.
Status Explorer::follow_up(const ExploredModel& explored, const Plan& earlier, Failure failure,
                           CaseResult& result) {
  const auto signature = [&] { return signature_of(explored, failure.finding, failure.plan.wire); };
  const std::string first = signature();
  Status status = excuses_.contains(first) ? Status() : shrink(explored, earlier, failure);
  if (!status.ok() && !transport::interrupted() &&
      failure.finding.severity == conformance::Severity::kWarning) {
    failure.finding.severity = conformance::Severity::kFailure;
    failure.finding.message += "\nthe server was lost after this request";
  }
  if (const auto known = excuses_.find(signature()); known != excuses_.end()) {
    result.skip({known->second});
    excuses_.emplace(first, known->second);
    return status;
  }
  excuses_[first] = excuses_[signature()] = fmt::format("it finds only what {} has found", result.id);
  if (!explored.own && settings_.keep_failures) add_repro_model(explored.model, failure.scenario);
  if (name_of(failure.plan.wire) != result.wire)
    failure.finding.message +=
        fmt::format("\nit also happens as {}, which is shown here", name_of(failure.plan.wire));
  result.findings.push_back(std::move(failure.finding));
  result.failures.push_back(std::move(failure.scenario));
  return status;
}

Status Explorer::explore(ExploredModel& explored, Wire wire, Theme theme, CaseResult& result) {
  const std::size_t sharers = std::max<std::size_t>(tasks_left_(), 1);
  const Budget share{(left_.requests + sharers - 1) / sharers, left_.time / sharers};
  result.skip({excuse_of(explored, wire)});
  if (result.has_ended()) return {};

  PlanGenerator generator(explored, wire, theme, fmt::format("{} {}", seed_, result.id));
  // Where refusals are the point, one is as good as an answer.
  const bool about_refusals = theme == Theme::kInvalid || theme == Theme::kFaults;
  std::optional<conformance::Skip> why_unproven = conformance::Skip{"the budget is spent"};
  Budget spent;
  bool last_was_served = true;
  while (spent.requests < share.requests && spent.time < share.time) {
    const auto start = Stopwatch::now();
    const Plan earlier = last_sent_[&explored];
    const Plan plan = generator.next();
    OIP_ASSIGN(const CaseResult outcome, judge_plan(explored, plan));
    spent = {spent.requests + count_requests(plan), spent.time + (Stopwatch::now() - start)};
    result.checked_rules |= outcome.checked_rules;
    result.inferred = result.inferred || outcome.inferred;
    result.caveats.insert(outcome.caveats.begin(), outcome.caveats.end());
    last_was_served = outcome.inferred;
    if (outcome.skip_cause == conformance::Skip::Cause::kTurnedAway)
      OIP_TRY(check_whether_it_lasts(explored, wire, result));
    for (const conformance::Finding& finding : outcome.findings)
      OIP_TRY(follow_up(explored, earlier, {plan, finding, outcome.failures.front()}, result));

    if (!why_unproven) continue;
    if (!outcome.reason.empty()) {
      why_unproven = {outcome.reason, outcome.skip_cause};
    } else if (!varies_its_theme(explored, plan, theme)) {
      why_unproven = {
          fmt::format("no request varied its {}", kThemeNames.at(static_cast<std::size_t>(theme)))};
    } else if (!outcome.inferred && !about_refusals) {
      why_unproven = {"every request that varied something was refused"};
    } else {
      why_unproven.reset();
    }
  }
  // A server may refuse what is unusual, so a model that has broken down would look like a choosy one.
  if (!last_was_served && result.findings.empty()) OIP_TRY(check_whether_it_lasts(explored, wire, result));
  left_ = {left_.requests - std::min(spent.requests, left_.requests), left_.time - spent.time};
  if (why_unproven && result.reason.empty()) result.skip(*why_unproven);
  return {};
}

}  // namespace oipcheck::harness
