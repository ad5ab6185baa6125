#include "harness/explore/explorer.h"

#include "fixtures/format/wire_support.h"
#include "harness/compare/judge_reply.h"
#include "harness/explore/shrinker.h"

namespace oipcheck::harness {
namespace {

using Stopwatch = std::chrono::steady_clock;

// A sequence is not taken to have expired unless its plan took longer than this.
constexpr std::chrono::milliseconds kLeastIdleLimit(200);

std::string signature_of(const ExploredModel& explored, const conformance::Finding& finding, Wire wire) {
  return fmt::format("{} {} {}", explored.model.name, static_cast<int>(finding.severity),
                     signature_of_symptom(finding, wire));
}

CaseResult blank_result(const ExploredModel& explored, Theme theme, Wire wire) {
  return {.id = fmt::format("{}/{}/{}/{}", explored.diffs() ? "diff" : "explore",
                            escape_path_segment(explored.model.name), name_of_theme(theme), name_of(wire)),
          .wire = std::string(name_of(wire)),
          .model = explored.model.name};
}

// A refusal is no reason to leave a form out of a comparison, since the reference may take the form.
conformance::Skip why_left_out(const ExploredModel& explored, Wire wire) {
  if (!explored.obstacle.empty()) return {explored.obstacle, conformance::Skip::Cause::kNoVerdict};
  const auto form = explored.model.forms.find(wire);
  if (form == explored.model.forms.end()) return {};
  if (explored.diffs() && !explored.has_an_oracle() && form->second.reply.refused()) return {};
  return {form->second.excuse};
}

// Returns why a plan does not show that its theme works, if it does not.
std::optional<conformance::Skip> why_no_proof(const ExploredModel& explored, const Plan& plan, Theme theme,
                                              const CaseResult& outcome) {
  if (!outcome.reason.empty()) return conformance::Skip{outcome.reason, outcome.skip_cause};
  if (!varies_its_theme(explored, plan, theme))
    return conformance::Skip{fmt::format("no request varied its {}", name_of_theme(theme))};
  // Where refusals are the point, one is as good as an answer.
  if (outcome.inferred || theme == Theme::kInvalid || theme == Theme::kFaults) return std::nullopt;
  return conformance::Skip{"every request that varied something was refused"};
}

// Returns whether the step has several requests on a stream, each of which was served when it was alone.
bool is_a_crowded_stream(const fixtures::Step& step) {
  const auto is_served = [](const fixtures::Exchange& exchange) {
    return exchange.responses &&
           std::ranges::none_of(*exchange.responses, &fixtures::ExpectedReply::allows_failure);
  };
  return step.exchanges.size() > 1 && std::ranges::all_of(step.exchanges, is_served);
}

}  // namespace

std::vector<Task> Explorer::tasks_for(ExploredModel& explored) {
  std::vector<Task> tasks;
  for (const Wire wire : kWires) {
    for (const Theme theme : themes_for(explored, wire)) {
      tasks.push_back({blank_result(explored, theme, wire), wire,
                       std::bind_front(&Explorer::run_task, this, std::ref(explored), wire, theme)});
    }
  }
  return tasks;
}

std::optional<Task> Explorer::task_for_a_fatal_survey(const ExploredModel& explored, const Status& loss) {
  for (const auto& [wire, form] : explored.model.forms) {
    if (form.reply.outcome != transport::Outcome::kDropped) continue;
    Failure failure{.finding = finding_of_failure({}, form.reply), .scenario = explored.plain_case()};
    failure.finding.evidence = conformance::evidence_of(form.reply);
    failure.scenario.wires = {wire};
    failure.scenario.steps.front().exchanges.front().seen = {conformance::seen_of(form.reply)};
    const auto run = [this, &explored, death = as_a_death(failure, loss), loss](CaseResult& result) {
      report(explored, death, result);
      return loss;
    };
    return Task{blank_result(explored, themes_for(explored, wire).front(), wire), wire, run};
  }
  return std::nullopt;
}

// No plan holds anything open by now, so a server that goes on refusing the plain request is at fault.
Status Explorer::check_whether_it_lasts(const ExploredModel& explored, Wire wire, CaseResult& result) {
  const std::pair key(&explored, transport_of(wire));
  if (!explored.model.works(wire) || busy_for_good_.contains(key)) return {};
  const auto refusal_in = [](const CaseResult& outcome) {
    return std::ranges::find(outcome.findings, conformance::Symptom::kRefusal,
                             &conformance::Finding::symptom);
  };
  const auto is_refused = [&](const CaseResult& outcome) {
    return refusal_in(outcome) != outcome.findings.end() ||
           outcome.skip_cause == conformance::Skip::Cause::kTurnedAway;
  };
  OIP_ASSIGN(const CaseResult first, runner_.run_plain(explored, wire, transport::Patience::kLong));
  if (!is_refused(first)) return {};
  for (int turn = 1; turn < kTriesOfARefusal; ++turn) {
    OIP_ASSIGN(const CaseResult again, runner_.run_plain(explored, wire, transport::Patience::kNone));
    if (!is_refused(again)) return {};
  }
  busy_for_good_.insert(key);
  const auto refusal = refusal_in(first);
  if (refusal == first.findings.end()) {
    result.skip({first.reason + std::string(kForTooLong), conformance::Skip::Cause::kNoVerdict});
    return {};
  }
  Failure failure{.finding = *refusal, .scenario = first.failures.front()};
  failure.finding.message += "\nthe server took this request before, and oipcheck holds nothing open";
  report(explored, std::move(failure), result);
  return {};
}

// Puts the plan in the failure's place if it shows the same symptom twice in a row, which a leftover of an
// earlier plan would not.
Result<bool> Explorer::adopt(const ExploredModel& explored, const Plan& plan, Failure& failure) {
  std::optional<Failure> found;
  for (int repeat = 0; repeat < 2; ++repeat) {
    OIP_ASSIGN(const CaseResult result, runner_.run(explored, plan));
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

// A right server gives some errors that nothing tells from a fault. An error on a stream has no status, so it
// may be a busy server's, and a slow sequence may have expired. Those count only if they come every time.
Result<bool> Explorer::has_an_excuse(const ExploredModel& explored, Failure failure, bool was_slow,
                                     CaseResult& result) {
  const conformance::Symptom symptom = failure.finding.symptom;
  if (symptom != conformance::Symptom::kRefusal && symptom != conformance::Symptom::kSuccess) return false;
  if (!explored.decoupled() && !(explored.stateful() && was_slow)) return false;
  const fixtures::Step& last = failure.scenario.steps.back();
  if (ends_with_an_error_status(last)) {
    // With no reference, nothing shows that the model should have taken the requests.
    return !explored.reference;
  }
  if (is_a_crowded_stream(last)) {
    result.caveats.insert("a request got an error beside others on its stream, as it may from a busy server");
    return true;
  }
  for (int turn = 0; turn < kTriesOfARefusal; ++turn) {
    OIP_ASSIGN(const bool repeats, adopt(explored, failure.plan, failure));
    if (repeats) continue;
    result.caveats.insert(explored.decoupled()
                              ? "an error on a stream did not come every time, as a busy server's would not"
                              : "a step of a slow sequence was refused once, as if the sequence had expired");
    return true;
  }
  return false;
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
  if (!repeats) {
    failure.repeats = false;
    failure.finding.message += "\nit does not happen every time";
    return {};
  }
  // After a success it goes on from the same place, and starts over only at the end.
  std::size_t tries = 0;
  bool has_shrunk = true;
  while (has_shrunk) {
    has_shrunk = false;
    std::vector<Plan> simpler = simpler_plans(explored, failure.plan);
    std::size_t next = 0;
    while (next < simpler.size() && tries < kMaxTries && Stopwatch::now() < deadline) {
      ++tries;
      OIP_ASSIGN(const bool adopted, adopt(explored, simpler[next], failure));
      if (adopted) {
        has_shrunk = true;
        simpler = simpler_plans(explored, failure.plan);
      } else {
        ++next;
      }
    }
  }
  return {};
}

// If the server is lost meanwhile, the failure is reported as far as it has been shrunk.
Status Explorer::follow_up(const ExploredModel& explored, const Plan& earlier, Failure failure,
                           CaseResult& result) {
  const std::string as_found = signature_of(explored, failure.finding, failure.plan.wire);
  Status status;
  if (!reported_.contains(as_found)) status = shrink(explored, earlier, failure);
  const std::string as_shrunk = signature_of(explored, failure.finding, failure.plan.wire);
  if (const auto known = reported_.find(as_shrunk); known != reported_.end()) {
    result.skip({known->second});
    reported_.emplace(as_found, known->second);
    return status;
  }
  reported_[as_found] = reported_[as_shrunk] = fmt::format("it finds only what {} has found", result.id);
  file_under_its_cause(explored, failure);
  if (name_of(failure.plan.wire) != result.wire)
    failure.finding.message +=
        fmt::format("\nit also happens as {}, which is shown here", name_of(failure.plan.wire));
  report(explored, std::move(failure), result);
  return status;
}

void Explorer::report(const ExploredModel& explored, Failure failure, CaseResult& result) const {
  if (saves_failures_) make_fit_to_save(explored, failure.scenario);
  result.findings.push_back(std::move(failure.finding));
  result.failures.push_back(std::move(failure.scenario));
}

Status Explorer::run_task(ExploredModel& explored, Wire wire, Theme theme, CaseResult& result) {
  result.skip(why_left_out(explored, wire));
  if (result.has_ended()) return {};
  Status status = explore(explored, wire, theme, result);
  if (runner_.death()) report(explored, *runner_.death(), result);
  return status;
}

Status Explorer::explore(ExploredModel& explored, Wire wire, Theme theme, CaseResult& result) {
  const std::size_t sharers = std::max<std::size_t>(tasks_left_(), 1);
  const Budget share{(left_.requests + sharers - 1) / sharers, left_.time / sharers};
  const auto is_new = [&](const conformance::Finding& finding) {
    return !reported_.contains(signature_of(explored, finding, wire));
  };
  if (share.requests == 0 || share.time.count() <= 0) {
    if (begun_.contains(&explored)) {
      result.skip({"the budget is spent"});
    } else {
      result.skip({"the budget was spent on other models; raise --requests or --seconds",
                   conformance::Skip::Cause::kNoVerdict});
    }
    return {};
  }
  begun_.insert(&explored);
  PlanGenerator generator(explored, wire, theme, fmt::format("{} {}", seed_, result.id));
  std::optional<conformance::Skip> why_unproven = conformance::Skip();
  Budget spent;
  bool last_was_served = true;
  while (spent.requests < share.requests && spent.time < share.time) {
    const auto start = Stopwatch::now();
    const Plan earlier = runner_.last_sent(explored);
    const Plan plan = generator.next();
    OIP_ASSIGN(CaseResult outcome, runner_.run_and_learn(explored, plan, is_new));
    const auto took = Stopwatch::now() - start;
    spent = {spent.requests + plan.request_count(), spent.time + took};
    generator.note_outcome(outcome.inferred);
    last_was_served = outcome.inferred;
    result.checked_rules |= outcome.checked_rules;
    result.inferred = result.inferred || outcome.inferred;
    result.caveats.insert(outcome.caveats.begin(), outcome.caveats.end());
    if (outcome.skip_cause == conformance::Skip::Cause::kTurnedAway)
      OIP_TRY(check_whether_it_lasts(explored, wire, result));
    for (const conformance::Finding& finding : outcome.findings) {
      Failure failure{plan, finding, outcome.failures.front()};
      bool excused = false;
      if (is_new(finding)) {
        OIP_ASSIGN(excused, has_an_excuse(explored, failure, took > kLeastIdleLimit, result));
      }
      if (excused) {
        outcome.skip({"requests got errors that a right server may give too"});
      } else {
        OIP_TRY(follow_up(explored, earlier, std::move(failure), result));
      }
    }
    if (why_unproven) why_unproven = why_no_proof(explored, plan, theme, outcome);
  }
  // A server may refuse what is unusual, so a model that has broken down would look like a choosy one.
  if (!last_was_served && result.findings.empty()) OIP_TRY(check_whether_it_lasts(explored, wire, result));
  left_ = {left_.requests - std::min(spent.requests, left_.requests), left_.time - spent.time};
  if (why_unproven && result.reason.empty()) result.skip(*why_unproven);
  return {};
}

}  // namespace oipcheck::harness
