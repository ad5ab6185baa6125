#include "harness/explore/reference.h"

#include <algorithm>

#include "conformance/checks/check_reply.h"
#include "conformance/checks/compare_tensors.h"
#include "conformance/probes/repeatability.h"
#include "fixtures/format/wire_support.h"
#include "harness/compare/judge_reply.h"
#include "harness/targets/needs.h"
#include "transport/endpoint/interruption.h"

namespace oipcheck::harness {
namespace {

Parameter sequence_of(const fixtures::Exchange* exchange) {
  const auto* request = std::get_if<InferRequest>(&exchange->request);
  if (request == nullptr || !request->parameters.contains(kSequenceId)) return {};
  return request->parameters.find(kSequenceId)->second;
}

std::vector<fixtures::Exchange*> exchanges_of(fixtures::Case& scenario) {
  std::vector<fixtures::Exchange*> exchanges;
  for (fixtures::Step& step : scenario.steps) {
    for (fixtures::Exchange& exchange : step.exchanges) exchanges.push_back(&exchange);
  }
  return exchanges;
}

// Sorts the exchanges into the order of its steps.
fixtures::Case as_the_reference_runs_it(const Reference& reference, fixtures::Case scenario,
                                        std::vector<fixtures::Exchange*>& exchanges) {
  if (!reference.sends_individually) return scenario;
  std::ranges::stable_sort(exchanges, {}, sequence_of);
  fixtures::Case plain;
  if (!reference.model) plain.models = std::move(scenario.models);
  for (backends::ModelSpec& model : plain.models) model.memory = {};
  for (const fixtures::Exchange* exchange : exchanges) {
    plain.steps.push_back({.exchanges = {{exchange->request}}});
    if (reference.model && find_named(plain.models, exchange->model()) == nullptr)
      plain.models.emplace_back(*reference.model).name = exchange->model();
  }
  return plain;
}

bool may_be_refused(const fixtures::Exchange& exchange) {
  return exchange.expect.allows_failure() ||
         (exchange.responses &&
          std::ranges::any_of(*exchange.responses, &fixtures::ExpectedReply::allows_failure));
}

// Puts the answers of one session of the reference in the place of a case's expectations.
class AnswerTaker {
 public:
  AnswerTaker(const Reference& reference, Wire wire, Session& session, Consultation& outcome)
      : reference_(reference), wire_(wire), session_(session), outcome_(outcome) {}

  void take(const conformance::StepRecord& record, std::span<fixtures::Exchange* const> exchanges) {
    if (record.stream && !record.stream->end.succeeded())
      return blame(*exchanges.front(), record.stream->end);
    for (std::size_t i = 0; i < exchanges.size() && !outcome_.setback.has_ended(); ++i) {
      fixtures::Exchange& exchange = *exchanges[i];
      if (!record.stream) {
        exchange.expect = expectation_in(exchange, record.replies[i]);
        continue;
      }
      std::vector<fixtures::ExpectedReply> responses;
      for (const transport::Reply& reply : record.stream->by_request[i])
        responses.push_back(expectation_in(exchange, reply));
      exchange.responses = std::move(responses);
      exchange.expect = {exchange.expect.at};
    }
  }

 private:
  fixtures::ExpectedReply expectation_in(const fixtures::Exchange& exchange, const transport::Reply& reply) {
    const fixtures::Position at = exchange.expect.at;
    fixtures::ExpectedReply expected;
    if (reply.refused()) {
      expected = expectation_in_refusal(exchange, reply);
    } else if (reply.succeeded() && reply.response.ok()) {
      const std::vector<Tensor>& outputs = reply.response->outputs;
      expected = reference_.has_batch_tolerance ? conformance::expecting_within_batch_tolerance(outputs)
                                                : fixtures::expecting(outputs, reference_.tolerance);
      expected.at = at;
      for (fixtures::ExpectedTensor& output : *expected.outputs) output.at = at;
      if (reference_.model) conformance::allow_columns(expected);
      // The reference was lenient, which the other side need not be.
      if (may_be_refused(exchange)) expected = {.any_of = {expected, {at, fixtures::ExpectedError()}}};
    } else {
      blame(exchange, reply);
    }
    expected.at = at;
    return expected;
  }

  fixtures::ExpectedReply expectation_in_refusal(const fixtures::Exchange& exchange,
                                                 const transport::Reply& reply) {
    if (!reference_.judges_refusals) return fixtures::success_or_refusal();
    CaseResult& if_both = outcome_.if_both_refuse;
    std::optional<std::string> absence;
    const bool unexpectedly_not_found =
        reply.code == Code::kNotFound && !judge_reply(exchange, reply).empty();
    if (!expects_a_certain_error(exchange.expect) || unexpectedly_not_found)
      absence = session_.why_absent(exchange.request, reply);
    if (absence) {
      add_finding(outcome_.setback, exchange, reply, "the reference: " + *absence);
    } else if (!may_be_refused(exchange)) {
      add_finding(if_both, exchange, reply,
                  "both sides refuse a request that is to succeed; the reference says " + describe(reply));
      const fixtures::WireSupport support = fixtures::wire_support_for(exchange, wire_);
      if (support.level == fixtures::WireSupport::Level::kOptional)
        if_both.skip({transport::may_refuse(wire_, support.what, reply)});
    }
    // A local model has no say in which class of error a server chooses.
    if (reply.streamed || reference_.model) return {.error = fixtures::ExpectedError()};
    return {.error = fixtures::ExpectedError{reply.code}};
  }

  // For a reply that is neither a refusal nor a response that can be read.
  void blame(const fixtures::Exchange& exchange, const transport::Reply& reply) {
    CaseResult& setback = outcome_.setback;
    // What a lenient reference makes of an invalid request says nothing about the other side.
    if (may_be_refused(exchange))
      return setback.skip({"the reference gave no usable answer to an invalid request"});
    conformance::Findings findings = conformance::check_reply(reply).findings;
    std::erase_if(findings, [](const conformance::Finding& finding) {
      return finding.rule->level == conformance::Level::kShould;
    });
    if (findings.empty())
      findings = judge_reply({.request = InferRequest(), .expect = {exchange.expect.at}}, reply);
    conformance::Finding finding = findings.at(0);
    finding.at = exchange.expect.at;
    finding.message = fmt::format("the reference, as {}: {}", name_of(wire_), finding.message);
    finding.evidence = conformance::evidence_of(reply);
    setback.findings.push_back(std::move(finding));
  }

  static void add_finding(CaseResult& result, const fixtures::Exchange& exchange,
                          const transport::Reply& reply, std::string message) {
    result.findings.push_back(conformance::finding_of(conformance::Symptom::kRefusal, exchange.expect.at,
                                                      std::move(message), reply.message));
    result.findings.back().evidence = conformance::evidence_of(reply);
  }

  const Reference& reference_;
  Wire wire_;
  Session& session_;
  Consultation& outcome_;
};

// Nothing is sent unless all of it can be compared.
std::optional<std::string> why_not_comparable(const Reference& reference, Wire wire,
                                              const fixtures::Case& scenario) {
  for (const fixtures::Step& step : scenario.steps) {
    for (const fixtures::Exchange& exchange : step.exchanges) {
      if (std::holds_alternative<InferRequest>(exchange.request)) continue;
      if (reference.sends_individually) return "the reference takes no raw step";
      const std::optional<Route> route = transport::summarize(exchange.request, wire).route;
      if (!route || route->action != Action::kInfer) return "only replies to inference are compared";
    }
  }
  const fixtures::WireSupport support = fixtures::wire_support_for(scenario, wire);
  if (support.level == fixtures::WireSupport::Level::kImpossible)
    return fixtures::cannot_carry(wire, support);
  return std::nullopt;
}

// What is left says only whether, and how, a request may be refused.
void drop_expected_answers(fixtures::ExpectedReply& expected) {
  expected.outputs.reset();
  std::ranges::for_each(expected.any_of, drop_expected_answers);
}

// The outputs of a success, or null if only a refusal is expected.
const std::vector<fixtures::ExpectedTensor>* outputs_in(const fixtures::ExpectedReply& expected) {
  if (!expected.any_of.empty()) return outputs_in(expected.any_of.front());
  return expected.outputs ? &*expected.outputs : nullptr;
}

std::span<const fixtures::ExpectedReply> replies_of(const fixtures::Exchange& exchange) {
  if (exchange.responses) return *exchange.responses;
  return {&exchange.expect, 1};
}

bool differs_only_in_last_bits(fixtures::ExpectedTensor first, const Tensor& again) {
  constexpr std::uint64_t kLastBitsUlp = 8;
  first.tolerance = fixtures::Tolerance{.ulp = kLastBitsUlp};
  return is_float(again.datatype) && !conformance::compare_tensor(first, again);
}

bool is_a_refusal(const fixtures::ExpectedReply& answer) { return outputs_in(answer) == nullptr; }

void add_variation(const fixtures::Exchange& first, const fixtures::Exchange& again, Variation& variation) {
  const std::span<const fixtures::ExpectedReply> firsts = replies_of(first);
  const std::span<const fixtures::ExpectedReply> agains = replies_of(again);
  if (std::ranges::any_of(firsts, is_a_refusal) || std::ranges::any_of(agains, is_a_refusal))
    variation.refuses = true;
  if (firsts.size() != agains.size()) variation.wholly = true;
  for (std::size_t i = 0; i < firsts.size() && !variation.wholly; ++i) {
    const std::vector<fixtures::ExpectedTensor>* before = outputs_in(firsts[i]);
    const std::vector<fixtures::ExpectedTensor>* after = outputs_in(agains[i]);
    if (before == nullptr && after == nullptr) continue;
    if (before == nullptr || after == nullptr || before->size() != after->size()) {
      variation.wholly = true;
      return;
    }
    for (const fixtures::ExpectedTensor& output : *before) {
      const std::string& name = output.tensor.name;
      const auto same = std::ranges::find(
          *after, name, [](const fixtures::ExpectedTensor& any) { return any.tensor.name; });
      if (same == after->end() || same->tensor.datatype != output.tensor.datatype) {
        variation.wholly = true;
      } else if (conformance::compare_tensor(output, same->tensor)) {
        OutputNames& names =
            differs_only_in_last_bits(output, same->tensor) ? variation.last_bits : variation.outputs;
        names.emplace(first.model(), name);
      }
    }
  }
}

// Returns how many outputs still have their contents compared.
std::size_t set_aside_in(const Variation& variation, const std::string& model,
                         fixtures::ExpectedReply& expected, CaseResult& result) {
  std::size_t compared = 0;
  for (fixtures::ExpectedReply& alternative : expected.any_of)
    compared += set_aside_in(variation, model, alternative, result);
  if (!expected.outputs) return compared;
  for (fixtures::ExpectedTensor& output : *expected.outputs) {
    const std::string name = output.tensor.name;
    if (variation.outputs.contains({model, name})) {
      output = {.at = output.at, .tensor = {name, output.tensor.datatype, {0}}, .any_contents = true};
      result.caveats.insert(
          fmt::format("output {} is set aside, since the reference does not repeat it", cite(name)));
      continue;
    }
    ++compared;
    if (variation.last_bits.contains({model, name})) {
      output.tolerance =
          conformance::expecting_within_batch_tolerance({&output.tensor, 1}).outputs->front().tolerance;
      result.caveats.insert(fmt::format(
          "output {} is compared within a tolerance, since the reference does not repeat its last bits",
          cite(name)));
    }
  }
  return compared;
}

}  // namespace

Result<Consultation> consult(const Reference& reference, Wire wire, const fixtures::Case& original) {
  wire = reference.wire.value_or(wire);
  Consultation outcome{original};
  CaseResult& setback = outcome.setback;
  setback.at = original.at;
  outcome.scenario.oracles.clear();
  for (fixtures::Step& step : outcome.scenario.steps) step.expect = {};
  std::vector<fixtures::Exchange*> exchanges = exchanges_of(outcome.scenario);
  for (fixtures::Exchange* exchange : exchanges) {
    drop_expected_answers(exchange->expect);
    if (exchange->responses) std::ranges::for_each(*exchange->responses, drop_expected_answers);
  }
  if (const auto why_not = why_not_comparable(reference, wire, outcome.scenario)) {
    setback.skip({*why_not});
    return outcome;
  }

  const fixtures::Case asked = as_the_reference_runs_it(reference, outcome.scenario, exchanges);
  OIP_ASSIGN(const OpenResult opening, reference.target->open(asked, wire));
  if (stops(opening, setback)) {
    (setback.findings.empty() ? setback.reason : setback.findings.front().message)
        .insert(0, "the reference: ");
    return outcome;
  }
  Session& session = *std::get<std::unique_ptr<Session>>(opening);
  AnswerTaker taker(reference, wire, session, outcome);
  std::span<fixtures::Exchange* const> rest = exchanges;
  conformance::Conversation conversation = session.converse(wire, reference.patience, /*keeps_record=*/true);
  for (const fixtures::Step& step : asked.steps) {
    const conformance::StepRecord record = conversation.run(step);
    if (const auto skip = why_not_judged(step, record, reference.patience)) {
      setback.skip({"the reference: " + skip->reason, skip->cause});
      break;
    }
    taker.take(record, rest.first(step.exchanges.size()));
    rest = rest.subspan(step.exchanges.size());
    if (setback.has_ended()) break;
  }
  if (!setback.findings.empty())
    setback.failures = {with_steps(asked, wire, conversation.steps_with_replies())};
  conversation.end();
  session.close();
  OIP_TRY(transport::check_not_interrupted());
  return outcome;
}

Result<Variation> find_variation(const Reference& reference, Wire wire, const fixtures::Case& original,
                                 const fixtures::Case& answered) {
  Variation variation;
  for (unsigned repeat = 0; repeat < conformance::kRepeats && !variation.wholly; ++repeat) {
    OIP_ASSIGN(const Consultation again, consult(reference, wire, original));
    // A repeat that got no answer shows no variation.
    if (again.setback.has_ended()) break;
    for (std::size_t step = 0; step < answered.steps.size(); ++step) {
      for (std::size_t i = 0; i < answered.steps[step].exchanges.size(); ++i)
        add_variation(answered.steps[step].exchanges[i], again.scenario.steps[step].exchanges[i], variation);
    }
  }
  return variation;
}

bool set_aside(const Variation& variation, fixtures::Case& answered, CaseResult& result) {
  if (!variation.names_an_output()) return true;
  std::size_t compared = 0;
  for (fixtures::Exchange* exchange : exchanges_of(answered)) {
    compared += set_aside_in(variation, exchange->model(), exchange->expect, result);
    if (!exchange->responses) continue;
    for (fixtures::ExpectedReply& response : *exchange->responses)
      compared += set_aside_in(variation, exchange->model(), response, result);
  }
  return compared > 0;
}

Status run_against(const Reference& reference, const fixtures::Case& answered, Wire wire, Target& target,
                   RunSettings settings, CaseResult& result) {
  OIP_TRY(run_case(answered, wire, target, settings, result));
  const bool same_form_elsewhere = reference.target != &target && !reference.wire;
  if (!same_form_elsewhere || result.reason.empty() ||
      result.skip_cause != conformance::Skip::Cause::kServerLacks)
    return {};
  result.findings.push_back(
      {result.at, fmt::format("the reference serves this as {}, but {}", name_of(wire), result.reason)});
  result.skip({});
  if (settings.keep_failures) result.failures = {with_steps(answered, wire, answered.steps)};
  return {};
}

}  // namespace oipcheck::harness
