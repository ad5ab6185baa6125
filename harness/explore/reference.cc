#include "harness/explore/reference.h"

#include "conformance/checks/compare_tensors.h"
#include "fixtures/format/carriage.h"

namespace oipcheck {
namespace {

Result<ExpectedReply> expectation_in(const Reference& reference, const Reply& reply) {
  if (!reply.succeeded() && !reply.refused())
    return unimplemented("the reference gave no answer: {}", describe(reply));
  if (reply.refused() && !reference.judges_refusals) return success_or_refusal();
  // A local model has no say in which class of error a server chooses.
  if (reply.refused())
    return ExpectedReply{
        .error = ExpectedError{reply.streamed || reference.model ? std::nullopt : std::optional(reply.code)}};
  if (reply.response.ok())
    return reference.nearly ? expecting_nearly(reply.response->outputs)
                            : expecting(reply.response->outputs, reference.tolerance);
  if (reply.asked.inference)
    return unimplemented("the reference's reply cannot be read: {}",
                         printable(reply.response.status().message()));
  return unimplemented("only replies to inference are compared");
}

Parameter sequence_of(const Exchange* exchange) {
  const auto* request = std::get_if<InferRequest>(&exchange->request);
  return request == nullptr || !request->parameters.contains(kSequenceId)
             ? Parameter()
             : request->parameters.find(kSequenceId)->second;
}

// Sorts the exchanges into the order of its steps.
Case as_the_reference_runs_it(const Reference& reference, Case scenario, std::vector<Exchange*>& exchanges) {
  if (!reference.plainly) return scenario;
  std::ranges::stable_sort(exchanges, {}, sequence_of);
  Case plain{.models = reference.model ? std::vector<ModelSpec>() : std::move(scenario.models)};
  for (ModelSpec& model : plain.models) model.memory = {};
  for (const Exchange* exchange : exchanges) {
    plain.steps.push_back({.exchanges = {{exchange->request}}});
    if (reference.model && find_named(plain.models, exchange->model()) == nullptr)
      plain.models.emplace_back(*reference.model).name = exchange->model();
  }
  return plain;
}

Status take_from(const Reference& reference, const StepRecord& record, std::span<Exchange* const> exchanges) {
  if (!record.skip_reason.empty()) return unimplemented("the reference: {}", record.skip_reason);
  if (record.stream && !record.stream->end.succeeded())
    return unimplemented("the reference's stream ended with {}", describe(record.stream->end));
  for (std::size_t i = 0; i < exchanges.size(); ++i) {
    Exchange& exchange = *exchanges[i];
    std::vector<ExpectedReply> expected;
    for (const Reply& reply :
         record.stream ? std::span(record.stream->by_request[i]) : std::span(&record.replies[i], 1)) {
      OIP_ASSIGN(expected.emplace_back(), expectation_in(reference, reply));
      expected.back().at = exchange.expect.at;
      if (!expected.back().outputs) continue;
      for (ExpectedTensor& output : *expected.back().outputs) output.at = exchange.expect.at;
      if (reference.model) allow_columns(expected.back());
    }
    exchange.responses = record.stream ? std::optional(expected) : std::nullopt;
    exchange.expect = record.stream ? ExpectedReply{exchange.expect.at} : expected.front();
  }
  return {};
}

bool same_outputs(const ExpectedReply& left, const ExpectedReply& right) {
  if (!left.any_of.empty()) return same_outputs(left.any_of.front(), right);
  if (!right.any_of.empty()) return same_outputs(left, right.any_of.front());
  if (!left.outputs || !right.outputs) return left.outputs.has_value() == right.outputs.has_value();
  std::vector<Tensor> tensors;
  for (const ExpectedTensor& output : *right.outputs) tensors.push_back(output.tensor);
  return compare_tensors(*left.outputs, tensors, "output", {}).empty();
}

bool same_answers(const Exchange& left, const Exchange& right) {
  return std::ranges::equal(left.responses.value_or(std::vector{left.expect}),
                            right.responses.value_or(std::vector{right.expect}), same_outputs);
}

}  // namespace

Status take_expectations(const Reference& reference, Wire wire, Case& scenario) {
  wire = reference.wire.value_or(wire);
  scenario.oracles.clear();
  std::vector<Exchange*> exchanges;
  for (Step& step : scenario.steps) {
    step.expect = {};
    for (Exchange& exchange : step.exchanges) {
      exchanges.push_back(&exchange);
      exchange.expect = {exchange.expect.at};
      exchange.responses.reset();
      if (reference.plainly && !std::holds_alternative<InferRequest>(exchange.request))
        return unimplemented("the reference takes no raw step");
    }
  }
  if (const Carriage carriage = carriage_of(scenario, wire); carriage.level == Carriage::Level::kImpossible)
    return unimplemented("{}", cannot_carry(wire, carriage));
  const Case asked = as_the_reference_runs_it(reference, scenario, exchanges);
  OIP_ASSIGN(const Opening opening, reference.target->open(asked, wire));
  if (const auto* skip = std::get_if<Skip>(&opening)) return unimplemented("the reference: {}", skip->reason);
  if (const auto* unfit = std::get_if<Unfit>(&opening))
    return unavailable("the reference: {}", unfit->reason);
  std::span<Exchange* const> rest = exchanges;
  for (const Step& step : asked.steps) {
    OIP_TRY(take_from(reference, std::get<std::unique_ptr<Session>>(opening)->run(step),
                      rest.first(step.exchanges.size())));
    rest = rest.subspan(step.exchanges.size());
  }
  return {};
}

Result<bool> repeats_itself(const Reference& reference, Wire wire, const Case& scenario) {
  constexpr int kRepeats = 8;
  const auto same_step = [](const Step& left, const Step& right) {
    return std::ranges::equal(left.exchanges, right.exchanges, same_answers);
  };
  for (int repeat = 0; repeat < kRepeats; ++repeat) {
    Case again = scenario;
    const Status status = take_expectations(reference, wire, again);
    if (!status.ok() && status.code() != Code::kUnimplemented) return status;
    if (!status.ok() || !std::ranges::equal(scenario.steps, again.steps, same_step)) return false;
  }
  return true;
}

}  // namespace oipcheck
