#include "harness/explore/explorer.h"

#include "fixtures/format/carriage.h"
#include "harness/explore/shrinker.h"
#include "harness/explore/symptom.h"
#include "harness/runner/stand_in.h"

namespace oipcheck {
namespace {

using Stopwatch = std::chrono::steady_clock;

std::size_t count_requests(const Plan& plan) {
  std::size_t count = 0;
  for (const PlannedStep& step : plan.steps) count += step.drafts.size();
  return count;
}

}  // namespace

std::vector<Task> Explorer::tasks_for(const Quarry& quarry) {
  std::vector<Task> tasks;
  for (const Wire wire : kWires) {
    for (const Theme theme : themes_for(quarry, wire)) {
      const std::string id = fmt::format("{}/{}/{}/{}", quarry.diffs ? "diff" : "explore",
                                         escape_path_segment(quarry.subject.name),
                                         kThemeNames.at(static_cast<std::size_t>(theme)), name_of(wire));
      tasks.push_back({{.id = id, .wire = std::string(name_of(wire))},
                       wire,
                       [this, &quarry, wire, theme](CaseResult& result) {
                         return explore(quarry, wire, theme, result);
                       }});
    }
  }
  return tasks;
}

Result<std::optional<CaseResult>> Explorer::try_plan(const Quarry& quarry, const Plan& plan) {
  const Result<Case> scenario = realize(quarry, plan);
  if (scenario.status().code() == Code::kUnimplemented) return std::optional<CaseResult>();
  OIP_TRY(scenario.status());
  CaseResult result;
  RunSettings settings = settings_;
  settings.keep_failures = true;
  OIP_TRY(run_case(*scenario, plan.wire, target_, settings, result));
  last_sent_[&quarry] = plan;
  // A planned fault need not strike, and then the request need not fail.
  std::erase_if(result.findings, [](const Finding& finding) {
    return finding.message.starts_with("a fault never struck") ||
           finding.message.starts_with(
               "not alternative 2 of 2: expected the server's own error, got success");
  });
  return result.reason.empty() || !result.findings.empty() ? std::optional(std::move(result)) : std::nullopt;
}

Result<bool> Explorer::adopt(const Quarry& quarry, const Plan& plan, Failure& failure) {
  std::optional<Failure> found;
  for (int repeat = 0; repeat < 2; ++repeat) {
    OIP_ASSIGN(const std::optional<CaseResult> result, try_plan(quarry, plan));
    if (!result) return false;
    const auto same = std::ranges::find(result->findings, kind_of_symptom(failure.finding), kind_of_symptom);
    if (same == result->findings.end() || same->severity < failure.finding.severity) return false;
    found = {plan, *same, result->failures.front()};
  }
  // Another server could refuse an empty tensor, say, and so skip the saved case.
  if (carriage_of(found->scenario, Wire::kRestBinary).level >
      carriage_of(failure.scenario, Wire::kRestBinary).level)
    return false;
  failure = *std::move(found);
  return true;
}

Status Explorer::shrink(const Quarry& quarry, const Plan& earlier, Failure& failure) {
  constexpr std::size_t kMaxTries = 1000;
  const auto deadline = Stopwatch::now() + std::chrono::seconds(30);
  OIP_ASSIGN(bool repeats, adopt(quarry, failure.plan, failure));
  if (!repeats && !quarry.stateful()) {
    Plan both = failure.plan;
    both.steps.insert(both.steps.begin(), earlier.steps.begin(), earlier.steps.end());
    OIP_ASSIGN(repeats, adopt(quarry, both, failure));
  }
  if (!repeats) failure.finding.message += "\nit does not happen every time";
  // After a success it goes on from the same place, and starts over only at the end.
  for (std::size_t tries = 0; std::exchange(repeats, false);) {
    std::vector<Plan> simpler = simpler_plans(quarry, failure.plan);
    for (std::size_t next = 0;
         next < simpler.size() && ++tries <= kMaxTries && Stopwatch::now() < deadline;) {
      OIP_ASSIGN(const bool adopted, adopt(quarry, simpler[next], failure));
      if (adopted) simpler = simpler_plans(quarry, failure.plan);
      next += adopted ? 0 : 1;
      repeats = repeats || adopted;
    }
  }
  return {};
}

// If the server is lost meanwhile, the failure is reported as far as it has been shrunk.
Status Explorer::follow_up(const Quarry& quarry, const Plan& earlier, Failure failure, CaseResult& result) {
  const auto signature = [&] {
    return fmt::format("{} {} {}", quarry.subject.name, static_cast<int>(failure.finding.severity),
                       signature_of_symptom(failure.finding, failure.plan.wire));
  };
  const std::string first = signature();
  Status status = excuses_.contains(first) ? Status() : shrink(quarry, earlier, failure);
  if (!status.ok() && failure.finding.severity == Severity::kWarning) {
    failure.finding.severity = Severity::kFailure;
    failure.finding.message += "\nthe server was lost after this request";
  }
  if (const auto known = excuses_.find(signature()); known != excuses_.end()) {
    result.reason = known->second;
    excuses_.emplace(first, known->second);
    return status;
  }
  if (quarry.reference && status.ok() && is_a_difference(failure.finding)) {
    const Result<bool> steady = repeats_itself(*quarry.reference, failure.plan.wire, failure.scenario);
    if (steady.ok() && !*steady) {
      result.reason = excuses_[first] = excuses_[signature()] =
          "answers differ, but the reference does not repeat its own";
      return {};
    }
  }
  excuses_[first] = excuses_[signature()] = fmt::format("it finds only what {} has found", result.id);
  if (!quarry.own && settings_.keep_failures) add_stand_in(quarry.subject, failure.scenario);
  if (name_of(failure.plan.wire) != result.wire)
    failure.finding.message +=
        fmt::format("\nit also happens as {}, which is shown here", name_of(failure.plan.wire));
  result.findings.push_back(std::move(failure.finding));
  result.failures.push_back(std::move(failure.scenario));
  return status;
}

Status Explorer::explore(const Quarry& quarry, Wire wire, Theme theme, CaseResult& result) {
  const std::size_t sharers = std::max<std::size_t>(tasks_left_(), 1);
  const Budget share{(left_.requests + sharers - 1) / sharers, left_.time / sharers};
  if (const auto form = quarry.subject.forms.find(wire); form != quarry.subject.forms.end())
    result.reason = form->second.excuse;
  if (!result.reason.empty()) return {};
  PlanGenerator generator(quarry, wire, theme, fmt::format("{} {}", seed_, result.id));
  std::size_t judged = 0;
  Budget spent;
  while (spent.requests < share.requests && spent.time < share.time) {
    const auto start = Stopwatch::now();
    const Plan earlier = last_sent_[&quarry];
    const Plan plan = generator.next();
    OIP_ASSIGN(const std::optional<CaseResult> outcome, try_plan(quarry, plan));
    spent = {spent.requests + count_requests(plan), spent.time + (Stopwatch::now() - start)};
    if (!outcome) continue;
    judged += count_requests(plan);
    result.checked_rules |= outcome->checked_rules;
    for (const Finding& finding : outcome->findings)
      OIP_TRY(follow_up(quarry, earlier, {plan, finding, outcome->failures.front()}, result));
  }
  left_ = {left_.requests - std::min(spent.requests, left_.requests), left_.time - spent.time};
  if (judged == 0) result.reason = spent.requests == 0 ? "the budget is spent" : "no request could be judged";
  return {};
}

}  // namespace oipcheck
