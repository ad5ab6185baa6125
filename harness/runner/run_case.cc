#include "harness/runner/run_case.h"

#include <chrono>

#include "harness/compare/judge_engine.h"
#include "harness/compare/judge_reply.h"
#include "harness/targets/needs.h"

namespace oipcheck {
namespace {

CaseResult blank_result(const Case& scenario, Wire wire) {
  return {.id = scenario.id_on(wire),
          .wire = std::string(name_of(wire)),
          .file = scenario.file,
          .built_in = scenario.built_in,
          .at = scenario.at};
}

void judge_step(const Step& step, const StepRecord& record, Wire wire, bool third_party, CaseResult& result) {
  for (std::size_t i = 0; i < step.exchanges.size(); ++i) {
    const Reply& reply = record.replies.at(i);
    const Findings findings = judge_reply(step.exchanges[i], reply, transport_of(wire));
    const bool may_excuse = !findings.empty() && third_party && reply.outcome == Outcome::kRefusal;
    if (const Carriage carriage = may_excuse ? carriage_of(step.exchanges[i], wire) : Carriage();
        carriage.level == Carriage::Level::kOptional) {
      result.reason = fmt::format("the server refuses {} as {}, which it may", carriage.what, name_of(wire));
    } else {
      append(result.findings, findings);
    }
  }
  if (record.engine) {
    append(result.findings, judge_engine(step, *record.engine));
    result.device_calls.push_back(record.engine->device_calls);
  } else {
    for (const std::string& key : engine_expectations_of(step)) result.not_checked.insert(key);
  }
}

}  // namespace

Result<CaseResult> run_case(const Case& scenario, Wire wire, Target& target) {
  if (const Carriage carriage = carriage_of(scenario, wire); carriage.level == Carriage::Level::kImpossible) {
    return skipped_case(scenario, wire, fmt::format("{} cannot carry {}", name_of(wire), carriage.what));
  }
  OIP_ASSIGN(const Opening opening, target.open(scenario, wire));
  if (const auto* skip = std::get_if<Skip>(&opening)) return skipped_case(scenario, wire, skip->reason);

  const auto start = std::chrono::steady_clock::now();
  Session& session = *std::get<std::unique_ptr<Session>>(opening);
  CaseResult result = blank_result(scenario, wire);
  for (const Step& step : scenario.steps) {
    judge_step(step, session.run(step), wire, target.is_third_party(), result);
    if (!result.findings.empty() || !result.reason.empty()) break;
  }
  for (const std::string& fault : session.close())
    result.findings.push_back({scenario.at, "device: " + fault});
  result.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  if (!result.findings.empty()) {
    result.verdict = Verdict::kFailed;
    result.reason.clear();
  } else if (!result.reason.empty()) {
    result.verdict = Verdict::kSkipped;
  }
  return result;
}

CaseResult skipped_case(const Case& scenario, Wire wire, std::string reason) {
  CaseResult result = blank_result(scenario, wire);
  result.verdict = Verdict::kSkipped;
  result.reason = std::move(reason);
  return result;
}

}  // namespace oipcheck
