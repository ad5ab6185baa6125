#include "harness/runner/run_case.h"

#include "backends/tensor/text.h"
#include "fixtures/format/snapshots.h"
#include "fixtures/format/wire_support.h"
#include "harness/compare/judge_engine.h"
#include "harness/runner/case_judge.h"
#include "harness/runner/reference.h"
#include "harness/targets/needs.h"
#include "transport/endpoint/interruption.h"

namespace oipcheck::harness {
namespace {

void judge_engine_if_seen(const fixtures::Step& step, const conformance::StepRecord& record,
                          CaseResult& result) {
  if (record.engine) {
    conformance::append(result.findings, judge_engine(step, *record.engine));
    result.device_calls.push_back(record.engine->device_calls);
  } else {
    for (const std::string& key : engine_expectations_of(step)) result.not_checked.insert(key);
  }
}

bool allows_a_failure(const fixtures::Case& scenario) {
  const auto may_fail = [](const fixtures::Exchange& exchange) {
    return exchange.cancel_after || exchange.of_the_stream.cancel_after || exchange.expect.allows_failure() ||
           (exchange.responses &&
            std::ranges::any_of(*exchange.responses, &fixtures::ExpectedReply::allows_failure));
  };
  return std::ranges::any_of(scenario.steps, [&](const fixtures::Step& step) {
    return std::ranges::any_of(step.exchanges, may_fail);
  });
}

// The request that a breach has failed may be another model's, and that model may have hidden the error.
bool fails_the_case(const backends::Breach& breach, const fixtures::Case& scenario) {
  using Harm = backends::Breach::Harm;
  return breach.harm == Harm::kMisled ||
         (breach.harm == Harm::kFailedARequest && !allows_a_failure(scenario));
}

void add_model_notes(const ModelNotes& notes, const fixtures::Case& scenario, const RunSettings& settings,
                     CaseResult& result) {
  for (const backends::Breach& breach : notes.breaches) {
    result.findings.push_back(
        {.at = scenario.at,
         .message = printable(fmt::format("model {}: {}", cite(breach.model), breach.text)),
         .rule = conformance::find_rule(breach.rule),
         .severity = settings.strict || fails_the_case(breach, scenario) ? conformance::Severity::kFailure
                                                                         : conformance::Severity::kWarning});
  }
  if (settings.records_snapshots && !notes.made_up.empty() && result.findings.empty())
    result.findings.push_back({scenario.at, std::string(kMadeUpOutputs)});
  // A fixture that declares a model of that kind has asked for it.
  if (!scenario.repository) return;
  for (const std::string& model : notes.made_up) {
    result.caveats.insert(
        fmt::format("the outputs of model {} were made up, since it or a model that it calls has no runtime "
                    "here and no stubs",
                    cite(model)));
  }
}

Result<OpenResult> open_if_carried(const fixtures::Case& scenario, Wire wire, Target& target) {
  const fixtures::WireSupport support = fixtures::wire_support_for(scenario, wire);
  if (support.level == fixtures::WireSupport::Level::kImpossible ||
      (support.too_large && !target.is_third_party()))
    return OpenResult(conformance::Skip{fixtures::cannot_carry(wire, support)});
  return target.open(scenario, wire);
}

Status run_steps(const fixtures::Case& scenario, Wire wire, Target& target, const RunSettings& settings,
                 CaseResult& result) {
  OIP_ASSIGN(const OpenResult opening, open_if_carried(scenario, wire, target));
  if (settings.keep_failures && std::holds_alternative<SetupFailure>(opening))
    result.failures = {with_steps(scenario, wire, scenario.steps)};
  if (stops(opening, result)) return {};
  Session& session = *std::get<std::unique_ptr<Session>>(opening);
  // A broken rule or a late reply may be a known failure, which must not hide the later steps.
  const auto ends_the_case = [](const conformance::Finding& finding) {
    return finding.rule == nullptr && finding.symptom != conformance::Symptom::kLate;
  };
  CaseJudge judge(wire, target, session, settings, result);
  conformance::Conversation conversation = session.converse(wire, settings.patience, settings.keep_failures);
  conversation.watch_parts(std::bind_front(&CaseJudge::judge_part, &judge));
  for (std::size_t index = 0; index < scenario.steps.size(); ++index) {
    const fixtures::Step& step = scenario.steps[index];
    const conformance::StepRecord record = conversation.run(step);
    if (transport::interrupted()) break;
    if (const std::optional<conformance::Skip> skip = why_not_judged(step, record, settings.patience)) {
      result.skip(*skip);
      break;
    }

    const bool met = judge.judge_step(index, step, record);
    judge_engine_if_seen(step, record, result);
    if (!met || std::ranges::any_of(result.findings, ends_the_case) || !result.reason.empty()) break;
  }
  conversation.end();
  const std::vector<std::string> device_faults = session.close();
  OIP_TRY(transport::check_not_interrupted());
  add_model_notes(session.model_notes(), scenario, settings, result);
  for (const std::string& fault : device_faults)
    result.findings.push_back(
        conformance::finding_of(conformance::Symptom::kDevice, scenario.at, "device: " + fault));
  if (settings.keep_failures && !result.findings.empty())
    result.failures = {with_steps(scenario, wire, conversation.steps_with_replies())};
  return {};
}

}  // namespace

Status run_case(const fixtures::Case& scenario, Wire wire, Target& target, RunSettings settings,
                CaseResult& result) {
  if (scenario.read_whole) {
    OIP_ASSIGN(const std::shared_ptr<const fixtures::Case> whole, scenario.read_whole());
    return run_case(*whole, wire, target, settings, result);
  }
  const auto is_untried = [](const fixtures::Exchange* exchange) {
    return !exchange->snapshot->is_read && exchange->snapshot->problem.empty();
  };
  if (!settings.records_snapshots &&
      std::ranges::any_of(fixtures::exchanges_with_snapshots(scenario), is_untried)) {
    fixtures::Case with_snapshots = scenario;
    fixtures::read_snapshots(with_snapshots);
    return run_case(with_snapshots, wire, target, settings, result);
  }
  settings.strict = settings.strict || scenario.strict;
  if (scenario.oracles.empty()) return run_steps(scenario, wire, target, settings, result);
  for (const backends::ModelSpec& oracle : scenario.oracles) {
    const std::optional<OpenResult> opening = prepare_model(oracle);
    if (!opening || !stops(*opening, result)) continue;
    // The user has asked for this server's outputs to be checked, and they were not.
    if (target.is_third_party() && !scenario.built_in)
      result.skip_cause = conformance::Skip::Cause::kNoVerdict;
    return {};
  }
  OIP_ASSIGN(Consultation answers, consult_oracles(scenario));
  if (!answers.setback.has_ended()) return run_steps(answers.scenario, wire, target, settings, result);
  result.skip({answers.setback.reason, answers.setback.skip_cause});
  result.findings = std::move(answers.setback.findings);
  return {};
}

bool stops(const OpenResult& opening, CaseResult& result) {
  if (const auto* skip = std::get_if<conformance::Skip>(&opening)) result.skip(*skip);
  if (const auto* setup_failure = std::get_if<SetupFailure>(&opening))
    result.findings.push_back({result.at, printable(setup_failure->reason)});
  return !std::holds_alternative<std::unique_ptr<Session>>(opening);
}

std::optional<conformance::Skip> why_not_judged(const fixtures::Step& step,
                                                const conformance::StepRecord& record,
                                                transport::Patience patience) {
  if (!record.skip_reason.empty()) return conformance::Skip{record.skip_reason};
  // The embedded mock has nobody else to serve, so its refusals are answers.
  if (patience == transport::Patience::kIfTold || record.engine) return std::nullopt;
  const auto passes_over = [](const transport::Reply& reply) {
    return (reply.busy() && !reply.busy_for_good) || reply.too_large_to_take();
  };
  if (record.stream) {
    const fixtures::Exchange& first = step.exchanges.front();
    const transport::Reply& call = first.generates() ? record.stream->http_reply() : record.stream->end;
    if (passes_over(call) && !conformance::expects_to_be_turned_away(first.expect))
      return conformance::Skip{transport::turns_away(call), conformance::Skip::Cause::kTurnedAway};
  }
  for (std::size_t i = 0; i < record.replies.size(); ++i) {
    if (passes_over(record.replies[i]) && !conformance::expects_to_be_turned_away(step.exchanges[i].expect))
      return conformance::Skip{transport::turns_away(record.replies[i]),
                               conformance::Skip::Cause::kTurnedAway};
  }
  return std::nullopt;
}

fixtures::Case with_steps(fixtures::Case scenario, Wire wire, std::vector<fixtures::Step> steps) {
  scenario.wires = {wire};
  scenario.steps = std::move(steps);
  return scenario;
}

}  // namespace oipcheck::harness
