#include "harness/runner/run_case.h"

#include "conformance/checks/check_reply.h"
#include "fixtures/format/carriage.h"
#include "harness/compare/judge_engine.h"
#include "harness/compare/judge_reply.h"

namespace oipcheck {
namespace {

void judge_exchange(const Exchange& exchange, const Reply& reply, Wire wire, bool third_party,
                    const Grading& grading, CaseResult& result) {
  Judgement protocol = check_reply(reply);
  grade(protocol.findings, wire, grading);
  for (Finding& finding : protocol.findings) finding.at = exchange.expect.at;
  result.checked_rules |= protocol.checked;

  Findings findings = judge_reply(exchange, reply);
  const bool explained = reply.succeeded() && !reply.response.ok() && !exchange.expect.error &&
                         std::ranges::count(protocol.findings, Severity::kFailure, &Finding::severity) > 0;
  if (explained && std::holds_alternative<InferRequest>(exchange.request)) findings.clear();
  const bool may_excuse = !findings.empty() && third_party && reply.refused();
  if (const Carriage carriage = may_excuse ? carriage_of(exchange, wire) : Carriage();
      carriage.level == Carriage::Level::kOptional) {
    result.reason = may_refuse(wire, carriage.what, reply);
    findings.clear();
  }
  for (Finding& finding : findings) finding.evidence = evidence_of(reply);
  append(result.findings, findings);
  append(result.findings, protocol.findings);
}

void judge_engine_if_seen(const Step& step, const StepRecord& record, CaseResult& result) {
  if (record.engine) {
    append(result.findings, judge_engine(step, *record.engine));
    result.device_calls.push_back(record.engine->device_calls);
  } else {
    for (const std::string& key : engine_expectations_of(step)) result.not_checked.insert(key);
  }
}

}  // namespace

Status run_case(const Case& scenario, Wire wire, Target& target, bool strict, CaseResult& result) {
  const Carriage carriage = carriage_of(scenario, wire);
  OIP_ASSIGN(const Opening opening, carriage.level == Carriage::Level::kImpossible
                                        ? Opening(Skip{cannot_carry(wire, carriage)})
                                        : target.open(scenario, wire));
  if (const auto* skip = std::get_if<Skip>(&opening)) {
    result.reason = skip->reason;
    return {};
  }
  Session& session = *std::get<std::unique_ptr<Session>>(opening);
  // A broken rule does not end the case: it may be a known failure, which must not hide the later steps.
  const auto is_the_fixtures = [](const Finding& finding) { return finding.rule == nullptr; };
  for (const Step& step : scenario.steps) {
    const StepRecord record = session.run(step);
    for (std::size_t i = 0; i < step.exchanges.size(); ++i) {
      judge_exchange(step.exchanges[i], record.replies.at(i), wire, target.is_third_party(),
                     {strict, target.advertises_binary()}, result);
    }
    judge_engine_if_seen(step, record, result);
    if (std::ranges::any_of(result.findings, is_the_fixtures) || !result.reason.empty()) break;
  }
  for (const std::string& fault : session.close())
    result.findings.push_back({scenario.at, "device: " + fault});
  return {};
}

}  // namespace oipcheck
