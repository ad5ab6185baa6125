#include "harness/runner/reference.h"

#include <algorithm>

#include "backends/memory/simulated_device.h"
#include "backends/runtimes/model_files.h"
#include "conformance/checks/check_reply.h"
#include "conformance/checks/compare_tensors.h"
#include "fixtures/format/wire_support.h"
#include "harness/compare/judge_reply.h"
#include "harness/compare/judge_stream.h"
#include "harness/runner/fixture_limits.h"
#include "harness/targets/embedded_target.h"
#include "harness/targets/needs.h"
#include "mocks/engine/engine_limits.h"
#include "transport/endpoint/interruption.h"

namespace oipcheck::harness {
namespace {

// A case as the reference runs it.
struct Questions {
  fixtures::Case scenario;
  // For each of its exchanges in turn, this is the exchange of the original case that wants the answer. A
  // request that only moves an oracle's state on has none.
  std::vector<std::optional<Place>> askers;
};

std::vector<Place> places_in(const fixtures::Case& scenario) {
  std::vector<Place> places;
  for (std::size_t step = 0; step < scenario.steps.size(); ++step) {
    for (std::size_t i = 0; i < scenario.steps[step].exchanges.size(); ++i) places.push_back({step, i});
  }
  return places;
}

Parameter sequence_of(const fixtures::Exchange& exchange) {
  const auto* request = std::get_if<InferRequest>(&exchange.request);
  if (request == nullptr || !request->parameters.contains(kSequenceId)) return {};
  return request->parameters.find(kSequenceId)->second;
}

Questions questions_as_they_are(const fixtures::Case& scenario) {
  const std::vector<Place> places = places_in(scenario);
  return {scenario, {places.begin(), places.end()}};
}

Questions questions_one_by_one(const fixtures::Case& scenario) {
  Questions questions{{.models = scenario.models}};
  for (backends::ModelSpec& model : questions.scenario.models) model.memory = {};
  std::vector<Place> places = places_in(scenario);
  std::ranges::stable_sort(places, {}, [&](Place place) { return sequence_of(place.in(scenario)); });
  for (const Place place : places) {
    questions.scenario.steps.push_back(
        {.exchanges = {{.request = place.in(scenario).request, .data_set = place.in(scenario).data_set}},
         .streamed = scenario.steps[place.step].streamed});
    questions.askers.emplace_back(place);
  }
  return questions;
}

std::map<std::string, std::string> stateful_oracles_by_model(const fixtures::Case& scenario) {
  std::map<std::string, std::string> oracles;
  for (const Place place : places_in(scenario)) {
    const fixtures::Exchange& exchange = place.in(scenario);
    if (exchange.oracle && find_named(scenario.oracles, exchange.oracle->name)->sequence)
      oracles[exchange.model()] = exchange.oracle->name;
  }
  return oracles;
}

Questions questions_for_oracles(const fixtures::Case& scenario) {
  Questions questions{{.models = scenario.oracles}};
  // The requests come one by one, so none may wait for others.
  for (backends::ModelSpec& oracle : questions.scenario.models) {
    if (oracle.batching) oracle.batching->max_delay = {};
    if (oracle.sequence) oracle.sequence->slots = mocks::EngineLimits().live_sequences;
  }
  const auto add = [&](const fixtures::Exchange& exchange, const std::string& oracle,
                       std::optional<Place> asker) {
    InferRequest request = std::get<InferRequest>(exchange.request);
    request.model = oracle;
    request.version.clear();
    questions.scenario.steps.emplace_back().exchanges.push_back(
        {.request = std::move(request), .data_set = exchange.data_set});
    questions.askers.push_back(asker);
  };
  const std::map<std::string, std::string> stateful = stateful_oracles_by_model(scenario);
  for (std::size_t index = 0; index < scenario.steps.size(); ++index) {
    const fixtures::Step& step = scenario.steps[index];
    if (step.advance) questions.scenario.steps.push_back({.advance = step.advance});
    for (std::size_t i = 0; i < step.exchanges.size(); ++i) {
      const fixtures::Exchange& exchange = step.exchanges[i];
      const auto* request = std::get_if<InferRequest>(&exchange.request);
      if (request == nullptr) continue;
      if (exchange.oracle) {
        add(exchange, exchange.oracle->name, Place{index, i});
      } else if (stateful.contains(request->model) && !exchange.expect.error) {
        add(exchange, stateful.at(request->model), std::nullopt);
      }
    }
  }
  return questions;
}

Questions questions_for(const Reference& reference, const fixtures::Case& scenario) {
  if (!scenario.oracles.empty()) return questions_for_oracles(scenario);
  if (reference.sends_individually) return questions_one_by_one(scenario);
  return questions_as_they_are(scenario);
}

bool ignores_every_output(const fixtures::Exchange& exchange) {
  const auto ignores_all = [](const fixtures::ExpectedReply& expected) {
    return expected.any_alternative([](const fixtures::ExpectedReply& one) {
      return one.outputs && one.outputs->empty() && !one.ignored_outputs.empty();
    });
  };
  if (!exchange.responses) return ignores_all(exchange.expect);
  return !exchange.responses->empty() && std::ranges::all_of(*exchange.responses, ignores_all);
}

bool may_be_refused(const fixtures::Exchange& exchange) {
  return exchange.expect.allows_failure() ||
         (exchange.responses &&
          std::ranges::any_of(*exchange.responses, &fixtures::ExpectedReply::allows_failure));
}

bool are_all_read(std::span<const transport::Reply> replies) {
  return std::ranges::all_of(
      replies, [](const transport::Reply& any) { return any.succeeded() && any.response.ok(); });
}

// Servers may cut the same text into other pieces. Returns whether the responses have nothing but a text.
bool expect_the_same_text(std::span<const transport::Reply> replies, fixtures::Exchange& exchange) {
  fixtures::ExpectedStream& stream = exchange.of_the_stream;
  const fixtures::ResponseList responses = responses_with_outputs(replies);
  const std::optional<std::string> name = fixtures::only_text_output_of(responses);
  const bool is_a_text =
      stream.text || (exchange.generates() && !replies.empty() && replies.front().streamed);
  if (!is_a_text || !name || !are_all_read(replies)) return false;
  if (!stream.text) stream.text.emplace();
  stream.text->output = *name;
  stream.text->whole = *fixtures::joined_text_of(responses, *name);
  if (!stream.each)
    stream.each = {
        .at = exchange.expect.at,
        .outputs = {
            {{.at = exchange.expect.at, .tensor = {*name, DataType::kBytes, {0}}, .any_contents = true}}}};
  exchange.responses.reset();
  exchange.expect = {exchange.expect.at};
  return true;
}

// Puts the answers of one session of the reference in the place of a case's expectations.
class AnswerTaker {
 public:
  AnswerTaker(const Reference& reference, Wire wire, Session& session, Consultation& outcome)
      : reference_(reference), wire_(wire), session_(session), outcome_(outcome) {}

  void take(conformance::StepRecord record, std::span<const std::optional<Place>> askers) {
    if (record.stream && (!record.stream->end.succeeded() || !record.stream->framing.ok())) {
      blame(askers.front()->in(outcome_.scenario), record.stream->end);
      return;
    }
    for (std::size_t i = 0; i < askers.size() && !outcome_.setback.has_ended(); ++i) {
      if (!askers[i]) continue;
      fixtures::Exchange& exchange = askers[i]->in(outcome_.scenario);
      std::vector<transport::Reply>& replies = outcome_.replies[*askers[i]];
      if (record.stream) {
        replies = std::move(record.stream->by_request[i]);
        take_responses(exchange, replies);
      } else {
        replies.push_back(std::move(record.replies[i]));
        exchange.expect = expectation_in(exchange, replies.front());
      }
      if (ignores_every_output(exchange))
        outcome_.setback.skip({"every output is ignored", conformance::Skip::Cause::kNoVerdict});
    }
  }

 private:
  bool is_for(Reference::Use use) const { return reference_.use == use; }

  void take_responses(fixtures::Exchange& exchange, std::span<const transport::Reply> replies) {
    if (is_for(Reference::Use::kExplore) && std::ranges::any_of(replies, &transport::Reply::refused)) {
      exchange.expect = fixtures::success_or_refusal();
      return;
    }
    const bool is_empty = std::ranges::all_of(replies, &transport::Reply::is_empty_response);
    if (exchange.generates() && is_empty && !exchange.of_the_stream.count) {
      outcome_.setback.skip(
          {"the reference sends no output to compare", conformance::Skip::Cause::kNoVerdict});
      return;
    }
    if (is_for(Reference::Use::kDiff) && expect_the_same_text(replies, exchange)) {
      for (const std::string& name : reference_.migration.ignored_outputs)
        exchange.of_the_stream.each->ignored_outputs.push_back(name);
      return;
    }
    // This is the reply of `generate`, or a refusal that has come before any stream.
    if (exchange.generates() && replies.size() == 1 && !replies.front().streamed) {
      exchange.expect = expectation_in(exchange, replies.front());
      exchange.responses.reset();
      exchange.of_the_stream = {.first_within = exchange.of_the_stream.first_within};
      return;
    }
    std::vector<fixtures::ExpectedReply> responses;
    responses.reserve(replies.size());
    for (const transport::Reply& reply : replies) responses.push_back(expectation_in(exchange, reply));
    exchange.responses = std::move(responses);
    exchange.expect = {exchange.expect.at};
  }

  fixtures::ExpectedReply expectation_in(const fixtures::Exchange& exchange, const transport::Reply& reply) {
    fixtures::ExpectedReply expected;
    if (reply.succeeded() && reply.response.ok()) {
      expected = expectation_in_outputs(exchange, reply.response->outputs);
    } else if (is_for(Reference::Use::kFixture)) {
      const std::string place = fixtures::format_place(outcome_.scenario.file, exchange.oracle->at);
      const std::string why = reply.succeeded() ? reply.response.status().message() : reply.message;
      stops(SetupFailure{fmt::format("the oracle at {} has no answer: {}", place, why)}, outcome_.setback);
    } else if (reply.refused()) {
      expected = expectation_in_refusal(exchange, reply);
    } else {
      blame(exchange, reply);
    }
    expected.at = exchange.expect.at;
    return expected;
  }

  fixtures::ExpectedReply expectation_in_outputs(const fixtures::Exchange& exchange,
                                                 std::span<const Tensor> outputs) const {
    const fixtures::Position at = exchange.expect.at;
    fixtures::ExpectedReply expected{.at = at};
    if (is_for(Reference::Use::kFixture)) expected = exchange.expect;
    if (exchange.oracle) {
      expect_as_the_oracle(*exchange.oracle, outputs, expected);
    } else {
      expected.outputs = expecting(outputs).outputs;
      for (fixtures::ExpectedTensor& output : *expected.outputs) output.at = at;
    }
    if (is_for(Reference::Use::kDiff)) allow_for_the_migration(expected);
    // Each float has the tolerance already, which leaves the classifications.
    if (!is_for(Reference::Use::kFixture) && reference_.tolerance != fixtures::Tolerance())
      expected.tolerance = reference_.tolerance;
    if (is_for(Reference::Use::kDiff))
      add_limits(exchange.of_the_stream.each.value_or(exchange.expect), !reference_.tolerance, expected);
    if (exchange.oracle &&
        (reference_.oracle || backends::backend_for(exchange.oracle->name) == backends::kOnnxBackend))
      conformance::allow_columns(expected);
    // The reference was lenient, which the other side need not be.
    if (may_be_refused(exchange)) return {.any_of = {expected, {at, fixtures::ExpectedError()}}};
    return expected;
  }

  void allow_for_the_migration(fixtures::ExpectedReply& expected) const {
    const std::set<std::string>& ignored = reference_.migration.ignored_outputs;
    expected.ignored_outputs = {ignored.begin(), ignored.end()};
    for (fixtures::ExpectedTensor& output : *expected.outputs)
      output.loose = reference_.tolerance.has_value();
  }

  fixtures::ExpectedReply expecting(std::span<const Tensor> outputs) const {
    if (reference_.has_batch_tolerance) return conformance::expecting_within_batch_tolerance(outputs);
    return fixtures::expecting(outputs, reference_.tolerance);
  }

  void expect_as_the_oracle(const fixtures::Oracle& oracle, std::span<const Tensor> outputs,
                            fixtures::ExpectedReply& expected) const {
    expected.outputs.emplace();
    for (const Tensor& output : outputs) {
      expected.outputs->push_back({oracle.at, output});
      if (is_float(output.datatype)) expected.outputs->back().tolerance = oracle.tolerance;
    }
    // A model's other outputs may be of no interest, on either side.
    std::erase_if(*expected.outputs, [&](const fixtures::ExpectedTensor& output) {
      return std::ranges::count(expected.ignored_outputs, output.tensor.name) > 0;
    });
  }

  fixtures::ExpectedReply expectation_in_refusal(const fixtures::Exchange& exchange,
                                                 const transport::Reply& reply) {
    if (is_for(Reference::Use::kExplore)) return fixtures::success_or_refusal();
    CaseResult& if_both = outcome_.if_both_refuse;
    if (const std::optional<std::string> absence = why_absent(exchange, reply)) {
      add_finding(outcome_.setback, exchange, reply, "the reference: " + *absence);
    } else if (!may_be_refused(exchange)) {
      add_finding(if_both, exchange, reply,
                  "both sides refuse a request that is to succeed; the reference says " + describe(reply));
      const fixtures::WireSupport support = fixtures::wire_support_for(exchange, wire_);
      if (support.level == fixtures::WireSupport::Level::kOptional)
        if_both.skip({transport::may_refuse(wire_, support.what, reply)});
    }
    // An oracle has no say in which class of error a server chooses.
    if (reply.streamed || exchange.oracle) return {.error = fixtures::ExpectedError()};
    return {.error = fixtures::ExpectedError{reply.code}};
  }

  std::optional<std::string> why_absent(const fixtures::Exchange& exchange, const transport::Reply& refusal) {
    if (exchange.oracle) return std::nullopt;
    const bool unexpectedly_not_found =
        refusal.code == Code::kNotFound && !judge_reply(exchange, refusal).empty();
    if (expects_a_certain_error(exchange.expect) && !unexpectedly_not_found) return std::nullopt;
    return session_.why_absent(migrated(reference_.migration.reversed(), exchange.request), refusal);
  }

  // Takes a reply that is neither a refusal nor a response that can be read.
  void blame(const fixtures::Exchange& exchange, const transport::Reply& reply) {
    CaseResult& setback = outcome_.setback;
    // What a lenient reference makes of an invalid request says nothing about the other side.
    if (may_be_refused(exchange)) {
      setback.skip({"the reference gave no usable answer to an invalid request"});
      return;
    }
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

// Makes the case that repeats a failure of the reference. The steps before the failure expect what they got,
// so that a refusal among them does not end the case early.
fixtures::Case failure_of_reference(const Questions& questions, Wire wire,
                                    const conformance::Conversation& conversation,
                                    const fixtures::Case& answered) {
  fixtures::Case failure = with_steps(questions.scenario, wire, conversation.steps_with_replies());
  for (std::size_t turn = 0; const Place place : places_in(failure)) {
    const std::optional<Place> asker = questions.askers.at(turn++);
    if (!asker || place.step + 1 == failure.steps.size()) continue;
    place.in(failure).expect = asker->in(answered).expect;
    place.in(failure).responses = asker->in(answered).responses;
  }
  return failure;
}

// Sends the requests of the consultation's case to the reference, and fills in the rest.
Status ask_reference(const Reference& reference, Wire wire, Consultation& outcome) {
  CaseResult& setback = outcome.setback;
  setback.at = outcome.scenario.at;
  Questions questions = questions_for(reference, outcome.scenario);
  questions.scenario = migrated(reference.migration.reversed(), std::move(questions.scenario));
  OIP_ASSIGN(const OpenResult opening, reference.target->open(questions.scenario, wire));
  if (stops(opening, setback)) {
    std::string& why = setback.findings.empty() ? setback.reason : setback.findings.front().message;
    why.insert(0, "the reference: ");
    return {};
  }
  Session& session = *std::get<std::unique_ptr<Session>>(opening);
  AnswerTaker taker(reference, wire, session, outcome);
  // A fixture's oracle is no server, so there is no failure of it to save.
  const bool keeps_record = reference.use != Reference::Use::kFixture;
  conformance::Conversation conversation = session.converse(wire, reference.patience, keeps_record);
  std::span<const std::optional<Place>> askers = questions.askers;
  for (const fixtures::Step& step : questions.scenario.steps) {
    conformance::StepRecord record = conversation.run(step);
    if (const auto skip = why_not_judged(step, record, reference.patience)) {
      setback.skip({"the reference: " + skip->reason, skip->cause});
      break;
    }
    migrate_replies(reference.migration, record);
    taker.take(std::move(record), askers.first(step.exchanges.size()));
    askers = askers.subspan(step.exchanges.size());
    if (setback.has_ended()) break;
  }
  if (keeps_record && !setback.findings.empty())
    setback.failures = {failure_of_reference(questions, wire, conversation, outcome.scenario)};
  conversation.end();
  session.close();
  return transport::check_not_interrupted();
}

// Nothing is sent unless all of it can be compared.
std::optional<std::string> why_not_comparable(const Reference& reference, Wire wire,
                                              const fixtures::Case& scenario) {
  for (const Place place : places_in(scenario)) {
    const Request& request = place.in(scenario).request;
    if (place.in(scenario).cancel_after) return "a request that is cancelled has no reply to compare";
    if (place.in(scenario).of_the_stream.cancel_after && reference.use == Reference::Use::kDiff)
      return "servers may cut a stream into other pieces, so one that is cancelled cannot be compared";
    if (std::holds_alternative<InferRequest>(request)) continue;
    if (place.in(scenario).generates() && reference.oracle) return "a local model has no route of generate";
    if (place.in(scenario).generates()) continue;
    if (reference.sends_individually) return "the reference takes no raw step";
    const std::optional<Route> route = transport::summarize(request, wire).route;
    if (!route || route->action != Action::kInfer) return "only replies to inference are compared";
  }
  const fixtures::WireSupport support = fixtures::wire_support_for(scenario, wire);
  if (support.level == fixtures::WireSupport::Level::kImpossible)
    return fixtures::cannot_carry(wire, support);
  return std::nullopt;
}

void drop_oracles(fixtures::Case& scenario) {
  scenario.oracles.clear();
  for (const Place place : places_in(scenario)) place.in(scenario).oracle.reset();
}

// Makes the case read as if a fixture had named the reference's oracle for each request.
void name_the_oracle(const Reference& reference, fixtures::Case& scenario) {
  scenario.oracles = {*reference.oracle};
  for (const Place place : places_in(scenario)) {
    fixtures::Exchange& exchange = place.in(scenario);
    exchange.oracle = {exchange.expect.at, reference.oracle->name, reference.tolerance};
  }
}

}  // namespace

std::unique_ptr<Target> host_oracles(std::chrono::milliseconds timeout) {
  return make_embedded_target(backends::make_simulated_device(), timeout);
}

Result<Consultation> consult(const Reference& reference, Wire wire, const fixtures::Case& original) {
  wire = reference.wire.value_or(wire);
  Consultation outcome{original};
  fixtures::Case& scenario = outcome.scenario;
  drop_oracles(scenario);
  // A generated request may name an output that is ignored.
  scenario = migrated({.ignored_outputs = reference.migration.ignored_outputs}, std::move(scenario));
  for (fixtures::Step& step : scenario.steps) {
    step.expect = {};
    for (fixtures::Exchange& exchange : step.exchanges) {
      if (reference.use != Reference::Use::kDiff) {
        exchange.within.reset();
        exchange.of_the_stream = {};
      }
      drop_expected_answers(reference.migration.outputs, exchange);
    }
  }
  if (const auto why_not = why_not_comparable(reference, wire, scenario)) {
    outcome.setback.skip({*why_not});
    return outcome;
  }
  if (reference.oracle) name_the_oracle(reference, scenario);
  OIP_TRY(ask_reference(reference, wire, outcome));
  drop_oracles(scenario);
  return outcome;
}

Result<Consultation> consult_oracles(const fixtures::Case& original) {
  // The limit on a request is for the server under test, and an oracle may be much slower.
  const std::unique_ptr<Target> host = host_oracles(transport::SendOptions().timeout);
  const Reference oracles{
      .target = host.get(), .use = Reference::Use::kFixture, .patience = transport::Patience::kNone};
  Consultation outcome{original};
  OIP_TRY(ask_reference(oracles, Wire::kDirect, outcome));
  outcome.replies.clear();
  return outcome;
}

Status run_against(const Reference& reference, const Consultation& answers, Wire wire, Target& target,
                   RunSettings settings, CaseResult& result) {
  settings.reference_replies = &answers.replies;
  OIP_TRY(run_case(answers.scenario, wire, target, settings, result));
  const bool same_form_elsewhere = reference.target != &target && !reference.wire;
  if (!same_form_elsewhere || result.reason.empty() ||
      result.skip_cause != conformance::Skip::Cause::kServerLacks)
    return {};
  result.findings.push_back(
      {result.at, fmt::format("the reference serves this as {}, but {}", name_of(wire), result.reason)});
  result.skip({});
  if (settings.keep_failures) result.failures = {with_steps(answers.scenario, wire, answers.scenario.steps)};
  return {};
}

}  // namespace oipcheck::harness
