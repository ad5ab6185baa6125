#include "harness/explore/plan.h"

#include "conformance/probes/drafts.h"
#include "fixtures/format/carriage.h"

namespace oipcheck {
namespace {

bool fits(const Quarry& quarry, const InferRequest& request) {
  const std::vector<TensorMetadata>& declared = quarry.subject.metadata.inputs;
  const auto fits_its_declaration = [&](const Tensor& input) {
    const TensorMetadata* own = find_named(declared, input.name);
    return own == nullptr || matches(own->shape, input.shape);
  };
  const Shape& first = request.inputs.front().shape;
  const auto has_its_rows = [&](const Tensor& input) {
    return !input.shape.empty() && !first.empty() && input.shape[0] == first[0] && first[0] > 0;
  };
  return quarry.subject.sample || (std::ranges::all_of(request.inputs, fits_its_declaration) &&
                                   (!quarry.batched() || std::ranges::all_of(request.inputs, has_its_rows)));
}

// The protocol leaves a server free to refuse these.
bool is_unusual(const Quarry& quarry, const InferRequest& request) {
  constexpr std::size_t kLargeBytes = std::size_t{64} << 10;
  const auto odd = [](unsigned char letter) { return std::isalnum(letter) == 0 && letter != '_'; };
  const Shape& usual = quarry.subject.plain->inputs.front().shape;
  // Metadata does not tell the largest batch.
  const bool rows_are_known = quarry.subject.config || quarry.takes_any_shape() || usual.empty();
  return !quarry.own && std::ranges::any_of(request.inputs, [&](const Tensor& input) {
    return input.bytes.size() > kLargeBytes ||
           (quarry.takes_any_name() && std::ranges::any_of(input.name, odd)) ||
           (!rows_are_known && !input.shape.empty() && input.shape[0] > usual[0]);
  });
}

bool is_beyond_doubles(const Tensor& tensor) {
  for (ElementCursor cursor(tensor);
       is_integer(tensor.datatype) && element_size(tensor.datatype) == 8 && !cursor.done();) {
    const auto bits = load<std::uint64_t>(cursor.next());
    if ((tensor.datatype == DataType::kInt64 ? std::min(bits, 0 - bits) : bits) > std::uint64_t{1} << 53)
      return true;
  }
  return false;
}

ExpectedReply expected_of_an_echo(const Quarry& quarry, const InferRequest& request) {
  std::vector<Tensor> outputs = request.inputs;
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    // The protocol is silent on scalars and empty tensors, and servers give them other ranks.
    if (!quarry.own && (outputs[i].shape.empty() || outputs[i].bytes.empty())) return {};
    if (quarry.numbers_outputs) outputs[i].name = fmt::format("OUTPUT{}", i);
    if (!quarry.output_names.empty()) outputs[i].name = quarry.output_names.at(outputs[i].name);
  }
  // A server that sends more than was asked for breaks another rule.
  if (!request.outputs.empty() && request.outputs.size() < outputs.size() && !quarry.own) return {};
  std::erase_if(outputs, [&](const Tensor& output) {
    return !request.outputs.empty() && find_named(request.outputs, output.name) == nullptr;
  });
  return expecting(outputs);
}

// Nothing if the request has no room for the flaw.
std::optional<Request> with_flaw(const Draft& draft, Wire wire) {
  const Tensor& first = draft.request.inputs.front();
  if (transport_of(wire) == Transport::kNone || first.shape.empty() || first.bytes.empty() ||
      carriage_of(draft.request.inputs, wire).level != Carriage::Level::kExact)
    return std::nullopt;
  Shape shape = first.shape;
  if (draft.flaw == Flaw::kRowMissing) ++shape[0];
  if (draft.flaw == Flaw::kRowTooMany) --shape[0];
  if (draft.flaw == Flaw::kNegativeSize) shape.back() = -shape.back() - 1;
  // The count of bytes may wrap around to the true one.
  if (draft.flaw == Flaw::kHugeSize) shape[0] += std::int64_t{1} << 62;
  return misdeclared(draft.request, wire,
                     draft.flaw == Flaw::kUnknownDatatype ? "FP33" : std::string(name_of(first.datatype)),
                     shape);
}

void mark_sequences(Plan& plan) {
  std::map<Parameter, Parameters*> latest;
  for (PlannedStep& step : plan.steps) {
    for (Draft& draft : step.drafts) {
      Parameters& parameters = draft.request.parameters;
      const Parameter& id = parameters.find(kSequenceId)->second;
      if (!std::exchange(latest[id], &parameters)) parameters[std::string(kSequenceStart)] = true;
    }
  }
  for (const auto& [id, parameters] : latest) (*parameters)[std::string(kSequenceEnd)] = true;
}

const char* rule_for(const Quarry& quarry, const Plan& plan, const Step& step, const InferRequest& request) {
  if (step.exchanges.size() > 1 || (quarry.stateful() && plan.steps.size() > 1)) return "infer.isolated";
  if (encoding_of(plan.wire) == Encoding::kJson && std::ranges::any_of(request.inputs, is_beyond_doubles))
    return "tensor.int64-exact";
  if (!quarry.reference) return quarry.subject.echo ? "echo.exact" : "";
  return quarry.reference->model ? "" : "forms.agree";
}

void settle_expectation(const Quarry& quarry, const Plan& plan, const Step& step, Exchange& exchange) {
  const auto* request = std::get_if<InferRequest>(&exchange.request);
  ExpectedReply& expected = exchange.expect;
  if (request == nullptr) {
    expected = {.error = ExpectedError(), .rule = "infer.rejects-invalid"};
    return;
  }
  if (!quarry.reference)
    expected = quarry.subject.echo ? expected_of_an_echo(quarry, *request) : success_or_refusal();
  if (expected.any_of.empty() && (!step.faults.empty() || is_unusual(quarry, *request)))
    expected = {.any_of = {expected, {.error = ExpectedError()}}};
  expected.rule = rule_for(quarry, plan, step, *request);
}

}  // namespace

std::optional<Case> requests_of(const Quarry& quarry, Plan plan) {
  if (quarry.stateful()) mark_sequences(plan);
  Case scenario{.wires = {plan.wire}, .pinned_pool_bytes = plan.pinned_pool_bytes};
  if (quarry.own) scenario.models.emplace_back(*quarry.own).memory = plan.memory;
  for (const PlannedStep& planned : plan.steps) {
    Step& step = scenario.steps.emplace_back(Step{.faults = planned.faults});
    for (const Draft& draft : planned.drafts) {
      if (!fits(quarry, draft.request)) return std::nullopt;
      Exchange& exchange = step.exchanges.emplace_back(Exchange{draft.request, draft.layout, draft.memory});
      if (draft.flaw == Flaw::kNone) continue;
      std::optional<Request> flawed = with_flaw(draft, plan.wire);
      if (!flawed) return std::nullopt;
      exchange.request = *std::move(flawed);
      exchange.expect.error = ExpectedError();
    }
  }
  return scenario;
}

bool needs_the_reference(const Quarry& quarry, const Plan& plan) {
  const auto has_a_flaw = [](const PlannedStep& step) {
    return std::ranges::any_of(step.drafts, [](const Draft& draft) { return draft.flaw != Flaw::kNone; });
  };
  return quarry.reference && (quarry.diffs || std::ranges::none_of(plan.steps, has_a_flaw));
}

void settle_expectations(const Quarry& quarry, const Plan& plan, Case& scenario) {
  for (Step& step : scenario.steps) {
    for (Exchange& exchange : step.exchanges) settle_expectation(quarry, plan, step, exchange);
  }
}

}  // namespace oipcheck
