#include "harness/explore/plan.h"

#include "conformance/probes/handwritten_requests.h"
#include "fixtures/format/wire_support.h"

namespace oipcheck::harness {
namespace {

bool fits(const ExploredModel& explored, const InferRequest& request) {
  const std::vector<TensorMetadata>& declared = explored.model.metadata.inputs;
  const auto fits_its_declaration = [&](const Tensor& input) {
    const TensorMetadata* own = find_named(declared, input.name);
    return own == nullptr || matches(own->shape, input.shape);
  };
  const Shape& first = request.inputs.front().shape;
  const auto has_its_rows = [&](const Tensor& input) {
    return !input.shape.empty() && !first.empty() && input.shape[0] == first[0] && first[0] > 0;
  };
  return explored.model.sample ||
         (std::ranges::all_of(request.inputs, fits_its_declaration) &&
          (!explored.batched() || std::ranges::all_of(request.inputs, has_its_rows)));
}

// The protocol leaves a server free to refuse these.
bool is_unusual(const ExploredModel& explored, const InferRequest& request) {
  constexpr std::size_t kLargeBytes = std::size_t{64} << 10;
  const auto odd = [](unsigned char letter) { return std::isalnum(letter) == 0 && letter != '_'; };
  const Shape& usual = explored.model.plain->inputs.front().shape;
  // Metadata does not tell the largest batch.
  const bool rows_are_known = explored.model.config || explored.takes_any_shape() || usual.empty();
  return !explored.own && std::ranges::any_of(request.inputs, [&](const Tensor& input) {
    return input.bytes.size() > kLargeBytes ||
           (explored.takes_any_name() && std::ranges::any_of(input.name, odd)) ||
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

fixtures::ExpectedReply expected_of_an_echo(const ExploredModel& explored, const InferRequest& request) {
  std::vector<Tensor> outputs = request.inputs;
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    // The protocol is silent on scalars and empty tensors, and servers give them other ranks.
    if (!explored.own && (outputs[i].shape.empty() || outputs[i].bytes.empty())) return {};
    if (explored.numbers_outputs) outputs[i].name = fmt::format("OUTPUT{}", i);
    if (!explored.output_names.empty()) outputs[i].name = explored.output_names.at(outputs[i].name);
  }
  // A server that sends more than was asked for breaks another rule.
  if (!request.outputs.empty() && request.outputs.size() < outputs.size() && !explored.own) return {};
  std::erase_if(outputs, [&](const Tensor& output) {
    return !request.outputs.empty() && find_named(request.outputs, output.name) == nullptr;
  });
  return fixtures::expecting(outputs);
}

// Nothing if the request has no room for the flaw.
std::optional<Request> with_flaw(const PlannedRequest& planned_request, Wire wire) {
  const Tensor& first = planned_request.request.inputs.front();
  if (transport_of(wire) == Transport::kNone || first.shape.empty() || first.bytes.empty() ||
      fixtures::wire_support_for(planned_request.request.inputs, wire).level !=
          fixtures::WireSupport::Level::kExact)
    return std::nullopt;
  Shape shape = first.shape;
  if (planned_request.flaw == Flaw::kRowMissing) ++shape[0];
  if (planned_request.flaw == Flaw::kRowTooMany) --shape[0];
  if (planned_request.flaw == Flaw::kNegativeSize) shape.back() = -shape.back() - 1;
  // The count of bytes may wrap around to the true one.
  if (planned_request.flaw == Flaw::kHugeSize) shape[0] += std::int64_t{1} << 62;
  return conformance::misdeclared(
      planned_request.request, wire,
      planned_request.flaw == Flaw::kUnknownDatatype ? "FP33" : std::string(name_of(first.datatype)), shape);
}

void mark_sequences(Plan& plan) {
  std::map<Parameter, Parameters*> latest;
  for (PlannedStep& step : plan.steps) {
    for (PlannedRequest& planned_request : step.requests) {
      Parameters& parameters = planned_request.request.parameters;
      const Parameter& id = parameters.find(kSequenceId)->second;
      if (!std::exchange(latest[id], &parameters)) parameters[std::string(kSequenceStart)] = true;
    }
  }
  for (const auto& [id, parameters] : latest) (*parameters)[std::string(kSequenceEnd)] = true;
}

const char* rule_for(const ExploredModel& explored, const Plan& plan, const fixtures::Step& step,
                     const InferRequest& request) {
  if (step.exchanges.size() > 1 || (explored.stateful() && plan.steps.size() > 1)) return "infer.isolated";
  if (encoding_of(plan.wire) == Encoding::kJson && std::ranges::any_of(request.inputs, is_beyond_doubles))
    return "tensor.int64-exact";
  if (!explored.reference) return explored.model.echo ? "echo.exact" : "";
  return explored.reference->model ? "" : "forms.agree";
}

void settle_expectation(const ExploredModel& explored, const Plan& plan, const fixtures::Step& step,
                        fixtures::Exchange& exchange) {
  const auto* request = std::get_if<InferRequest>(&exchange.request);
  fixtures::ExpectedReply& expected = exchange.expect;
  if (request == nullptr) {
    expected = {.error = fixtures::ExpectedError(), .rule = "infer.rejects-invalid"};
    return;
  }
  if (!explored.reference)
    expected = explored.model.echo ? expected_of_an_echo(explored, *request) : fixtures::success_or_refusal();
  if (expected.any_of.empty() && (!step.faults.empty() || is_unusual(explored, *request)))
    expected = {.any_of = {expected, {.error = fixtures::ExpectedError()}}};
  expected.rule = rule_for(explored, plan, step, *request);
}

}  // namespace

std::optional<fixtures::Case> requests_of(const ExploredModel& explored, Plan plan) {
  if (explored.stateful()) mark_sequences(plan);
  fixtures::Case scenario{.wires = {plan.wire}, .pinned_pool_bytes = plan.pinned_pool_bytes};
  if (explored.own) scenario.models.emplace_back(*explored.own).memory = plan.memory;
  for (const PlannedStep& planned : plan.steps) {
    fixtures::Step& step = scenario.steps.emplace_back(fixtures::Step{.faults = planned.faults});
    for (const PlannedRequest& planned_request : planned.requests) {
      if (!fits(explored, planned_request.request)) return std::nullopt;
      fixtures::Exchange& exchange = step.exchanges.emplace_back(
          fixtures::Exchange{planned_request.request, planned_request.layout, planned_request.memory});
      if (planned_request.flaw == Flaw::kNone) continue;
      std::optional<Request> flawed = with_flaw(planned_request, plan.wire);
      if (!flawed) return std::nullopt;
      exchange.request = *std::move(flawed);
      exchange.expect.error = fixtures::ExpectedError();
    }
  }
  return scenario;
}

bool needs_the_reference(const ExploredModel& explored, const Plan& plan) {
  const auto has_a_flaw = [](const PlannedStep& step) {
    return std::ranges::any_of(step.requests, [](const PlannedRequest& planned_request) {
      return planned_request.flaw != Flaw::kNone;
    });
  };
  return explored.reference && (explored.diffs || std::ranges::none_of(plan.steps, has_a_flaw));
}

void settle_expectations(const ExploredModel& explored, const Plan& plan, fixtures::Case& scenario) {
  for (fixtures::Step& step : scenario.steps) {
    for (fixtures::Exchange& exchange : step.exchanges) settle_expectation(explored, plan, step, exchange);
  }
}

}  // namespace oipcheck::harness
