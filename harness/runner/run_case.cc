#include "harness/runner/run_case.h"

#include "backends/tensor/text.h"
#include "conformance/checks/check_reply.h"
#include "fixtures/format/carriage.h"
#include "harness/compare/judge_engine.h"
#include "harness/compare/judge_reply.h"
#include "harness/runner/oracles.h"

namespace oipcheck {
namespace {

bool expects_packed(const ExpectedReply& expected) {
  return std::ranges::any_of(expected.any_of, expects_packed) ||
         (expected.outputs &&
          std::ranges::any_of(*expected.outputs, &Tensor::packed, &ExpectedTensor::tensor));
}

// MLServer's packing breaks these rules by design.
bool counts_elements(const Finding& finding) {
  constexpr auto kIds =
      std::to_array<std::string_view>({"tensor.count", "binary.encoding", "grpc.raw-encoding"});
  return finding.rule != nullptr && std::ranges::count(kIds, finding.rule->id) > 0;
}

// Whether the expectation is met, as far as can be told.
bool judge_exchange(const Exchange& exchange, const Reply& reply, Wire wire, const Target& target,
                    RunSettings settings, CaseResult& result) {
  const Grading grading{settings.strict, target.advertises_binary()};
  Judgement protocol = settings.expectations_only ? Judgement() : check_reply(reply);
  if (reply.response.ok() && expects_packed(exchange.expect))
    std::erase_if(protocol.findings, counts_elements);
  grade(protocol.findings, wire, grading);
  for (Finding& finding : protocol.findings) finding.at = exchange.expect.at;
  result.checked_rules |= protocol.checked;

  Findings findings = judge_reply(exchange, reply);
  const bool explained = reply.succeeded() && !reply.response.ok() && !exchange.expect.error &&
                         std::ranges::count(protocol.findings, Severity::kFailure, &Finding::severity) > 0;
  if (explained && std::holds_alternative<InferRequest>(exchange.request)) findings.clear();
  const bool may_excuse =
      !findings.empty() && target.is_third_party() && reply.refused() && !settings.expectations_only;
  if (const Carriage carriage = may_excuse ? carriage_of(exchange, wire) : Carriage();
      carriage.level == Carriage::Level::kOptional) {
    result.reason = may_refuse(wire, carriage.what, reply);
    findings.clear();
  }
  const Rule* const rule = find_rule(exchange.expect.rule);
  if (rule != nullptr) result.checked_rules.set(index_of(*rule));
  for (Finding& finding : findings) {
    finding.evidence = evidence_of(reply);
    finding.rule = rule;
  }
  grade(findings, wire, grading);
  append(result.findings, findings);
  append(result.findings, protocol.findings);
  return findings.empty();
}

// Calls `judge` with each message and what is expected of it, where their counts agree.
void judge_stream(const Step& step, const StreamReply& stream,
                  const std::function<void(const Exchange&, const Reply&)>& judge, Findings& findings) {
  if (!stream.end.succeeded()) {
    findings.push_back({step.at, "the stream ended with " + describe(stream.end)});
    return;
  }
  if (!stream.strays.empty())
    findings.push_back(
        {step.at, fmt::format("{} on the stream had no request's id; the first was {}",
                              count_of(stream.strays.size(), "message"), describe(stream.strays.front()))});
  for (std::size_t i = 0; i < step.exchanges.size(); ++i) {
    Exchange exchange = step.exchanges[i];
    const std::vector<ExpectedReply> expected = exchange.responses.value_or(std::vector{exchange.expect});
    const std::vector<Reply>& replies = stream.by_request[i];
    if (replies.size() != expected.size()) {
      findings.push_back(
          {exchange.expect.at,
           fmt::format("expected {}, got {}{}", count_of(expected.size(), "response"), replies.size(),
                       replies.empty() ? "" : "; the last was " + describe(replies.back()))});
      continue;
    }
    for (std::size_t turn = 0; turn < replies.size(); ++turn) {
      Reply reply = replies[turn];
      reply.asked.inference->whole = !exchange.responses;
      exchange.expect = expected[turn];
      judge(exchange, reply);
    }
  }
}

void judge_engine_if_seen(const Step& step, const StepRecord& record, CaseResult& result) {
  if (record.engine) {
    append(result.findings, judge_engine(step, *record.engine));
    result.device_calls.push_back(record.engine->device_calls);
  } else {
    for (const std::string& key : engine_expectations_of(step)) result.not_checked.insert(key);
  }
}

// Whether the case ends here.
bool stops(const Opening& opening, CaseResult& result) {
  if (const auto* skip = std::get_if<Skip>(&opening)) result.reason = skip->reason;
  if (const auto* unfit = std::get_if<Unfit>(&opening))
    result.findings.push_back({result.at, printable(unfit->reason)});
  return !std::holds_alternative<std::unique_ptr<Session>>(opening);
}

Status run_steps(const Case& scenario, Wire wire, Target& target, RunSettings settings, CaseResult& result) {
  const Carriage carriage = carriage_of(scenario, wire);
  const bool beyond =
      carriage.level == Carriage::Level::kImpossible || (carriage.too_large && !target.is_third_party());
  OIP_ASSIGN(const Opening opening,
             beyond ? Opening(Skip{cannot_carry(wire, carriage)}) : target.open(scenario, wire));
  if (settings.keep_failures && std::holds_alternative<Unfit>(opening))
    result.failures = {with_steps(scenario, wire, scenario.steps)};
  if (stops(opening, result)) return {};
  Session& session = *std::get<std::unique_ptr<Session>>(opening);
  // A broken rule does not end the case: it may be a known failure, which must not hide the later steps.
  const auto is_the_fixtures = [](const Finding& finding) { return finding.rule == nullptr; };
  std::vector<Step> sent;
  for (const Step& step : scenario.steps) {
    const StepRecord record = session.run(step);
    result.reason = record.skip_reason;
    if (!result.reason.empty()) break;
    if (settings.keep_failures) sent.push_back(with_replies(step, record));
    bool met = true;
    const auto judge = [&](const Exchange& exchange, const Reply& reply) {
      if (settings.keep_outputs)
        result.outputs.push_back(reply.response.ok() ? reply.response->outputs : std::vector<Tensor>());
      met = judge_exchange(exchange, reply, wire, target, settings, result) && met;
    };
    if (record.stream) judge_stream(step, *record.stream, judge, result.findings);
    for (std::size_t i = 0; i < record.replies.size(); ++i) judge(step.exchanges.at(i), record.replies[i]);
    judge_engine_if_seen(step, record, result);
    if (!met || std::ranges::any_of(result.findings, is_the_fixtures) || !result.reason.empty()) break;
  }
  for (const std::string& fault : session.close())
    result.findings.push_back({scenario.at, "device: " + fault});
  if (settings.keep_failures && !result.findings.empty())
    result.failures = {with_steps(scenario, wire, std::move(sent))};
  return {};
}

}  // namespace

Status run_case(const Case& scenario, Wire wire, Target& target, RunSettings settings, CaseResult& result) {
  settings.strict = settings.strict || scenario.strict;
  if (scenario.oracles.empty()) return run_steps(scenario, wire, target, settings, result);
  for (const ModelSpec& oracle : scenario.oracles) {
    if (const auto opening = prepare_model(oracle); opening && stops(*opening, result)) return {};
  }
  const Result<Case> answered = consult_oracles(scenario);
  if (answered.ok()) return run_steps(*answered, wire, target, settings, result);
  stops(Unfit{answered.status().message()}, result);
  return {};
}

Step with_replies(Step step, const StepRecord& record) {
  for (std::size_t i = 0; i < step.exchanges.size(); ++i) {
    std::vector<SeenReply>& seen = step.exchanges[i].seen;
    seen.clear();
    for (const Reply& reply :
         record.stream ? std::span(record.stream->by_request[i]) : std::span(&record.replies[i], 1))
      seen.push_back(seen_of(reply));
  }
  if (record.stream && !record.stream->end.succeeded())
    step.exchanges.back().seen.push_back(seen_of(record.stream->end));
  return step;
}

Case with_steps(Case scenario, Wire wire, std::vector<Step> steps) {
  scenario.wires = {wire};
  scenario.steps = std::move(steps);
  return scenario;
}

}  // namespace oipcheck
