#include "harness/explore/plan.h"

#include "conformance/probes/handwritten_requests.h"
#include "conformance/probes/tensor_edits.h"
#include "fixtures/format/wire_support.h"

namespace oipcheck::harness {
namespace {

bool fits(const ExploredModel& explored, const InferRequest& request) {
  for (const Tensor& input : request.inputs) {
    const TensorMetadata* declared = explored.declaration_of(input.name);
    if (declared != nullptr && !matches(declared->shape, input.shape)) return false;
  }
  const bool sample_lacks_rows = explored.model.sample && !rows_of(explored.model.sample->inputs);
  return !explored.batched() || sample_lacks_rows || rows_of(request.inputs);
}

// The responses on a stream find their requests by id.
bool has_distinct_ids(const PlannedStep& step) {
  std::set<std::string_view> ids{""};
  return std::ranges::all_of(
      step.requests, [&](const PlannedRequest& planned) { return ids.insert(planned.request().id).second; });
}

// Returns whether the input has a shape or a datatype that neither the sample nor the metadata vouches for.
bool outgrows_the_sample(const ExploredModel& explored, const Tensor& input) {
  if (!explored.model.sample) return false;
  const Tensor& sampled = *find_named(explored.model.plain->inputs, input.name);
  return input.datatype != sampled.datatype ||
         (input.shape != sampled.shape && explored.declaration_of(input.name) == nullptr);
}

// The protocol leaves a server free to refuse these.
bool is_unusual(const ExploredModel& explored, const InferRequest& request) {
  constexpr std::size_t kLargeBytes = std::size_t{64} << 10;
  const auto is_odd = [](unsigned char letter) { return std::isalnum(letter) == 0 && letter != '_'; };
  const Shape& usual = explored.model.plain->inputs.front().shape;
  // Metadata does not tell the largest batch.
  const bool rows_are_known = explored.model.config || explored.takes_any_shape() || usual.empty();
  for (const Tensor& input : request.inputs) {
    if (outgrows_the_sample(explored, input)) return true;
    if (explored.own) continue;
    if (input.bytes.size() > kLargeBytes) return true;
    if (explored.takes_any_name() && std::ranges::any_of(input.name, is_odd)) return true;
    if (!rows_are_known && !input.shape.empty() && input.shape[0] > usual[0]) return true;
  }
  return false;
}

std::vector<Tensor> row_of(std::span<const Tensor> inputs, std::size_t row) {
  std::vector<Tensor> slices;
  slices.reserve(inputs.size());
  for (const Tensor& input : inputs) slices.push_back(conformance::select_along(input, 0, {&row, 1}));
  return slices;
}

bool is_beyond_doubles(const Tensor& tensor) {
  if (!is_integer(tensor.datatype) || element_size(tensor.datatype) != 8) return false;
  for (ElementCursor cursor(tensor); !cursor.done();) {
    auto magnitude = load<std::uint64_t>(cursor.next());
    if (tensor.datatype == DataType::kInt64) magnitude = std::min(magnitude, 0 - magnitude);
    if (magnitude > std::uint64_t{1} << 53) return true;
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

// Returns nothing if the request has no room for the flaw.
std::optional<Request> with_flaw(const PlannedRequest& planned, Wire wire) {
  const InferRequest& request = planned.request();
  const Tensor& first = request.inputs.front();
  if (transport_of(wire) == Transport::kNone || first.shape.empty() || first.bytes.empty() ||
      fixtures::wire_support_for(request.inputs, wire).level != fixtures::WireSupport::Level::kExact)
    return std::nullopt;
  Shape shape = first.shape;
  std::string datatype(name_of(first.datatype));
  if (planned.flaw == Flaw::kRowMissing) ++shape[0];
  if (planned.flaw == Flaw::kRowTooMany) --shape[0];
  if (planned.flaw == Flaw::kNegativeSize) shape.back() = -shape.back() - 1;
  // The count of bytes may wrap around to the true one.
  if (planned.flaw == Flaw::kHugeSize) shape[0] += std::int64_t{1} << 62;
  if (planned.flaw == Flaw::kUnknownDatatype) datatype = "FP33";
  return conformance::misdeclared(request, wire, datatype, shape);
}

// Starts each sequence with its first request and ends it with its last, so that no plan leaves one open.
void mark_sequences(Plan& plan) {
  std::map<Parameter, Parameters*> latest;
  for (PlannedStep& step : plan.steps) {
    for (PlannedRequest& planned : step.requests) {
      Parameters& parameters = planned.request().parameters;
      const Parameter& id = parameters.find(kSequenceId)->second;
      if (!latest.contains(id)) parameters[std::string(kSequenceStart)] = true;
      latest[id] = &parameters;
    }
  }
  for (const auto& [id, parameters] : latest) (*parameters)[std::string(kSequenceEnd)] = true;
}

bool has_several_sequences(const Plan& plan) {
  std::set<Parameter> ids;
  for (const PlannedStep& step : plan.steps) {
    for (const PlannedRequest& planned : step.requests)
      ids.insert(planned.request().parameters.find(kSequenceId)->second);
  }
  return ids.size() > 1;
}

// Returns the rule that a wrong answer to the request breaks, if any.
const char* rule_for(const ExploredModel& explored, const Plan& plan, const fixtures::Step& step,
                     const InferRequest& request) {
  if (step.exchanges.size() > 1 || (explored.stateful() && has_several_sequences(plan)))
    return "infer.isolated";
  if (encoding_of(plan.wire) == Encoding::kJson && std::ranges::any_of(request.inputs, is_beyond_doubles))
    return "tensor.int64-exact";
  if (explored.has_an_oracle()) return "";
  if (explored.reference) return "forms.agree";
  if (explored.model.echo) return "echo.exact";
  return "";
}

void settle_expectation(const ExploredModel& explored, const Plan& plan, const fixtures::Step& step,
                        fixtures::Exchange& exchange) {
  const auto* request = std::get_if<InferRequest>(&exchange.request);
  fixtures::ExpectedReply& expected = exchange.expect;
  // A request with a flaw has had its expectation from the start.
  if (request == nullptr) return;
  const char* const rule = rule_for(explored, plan, step, *request);
  if (exchange.responses) {
    for (fixtures::ExpectedReply& response : *exchange.responses) response.rule = rule;
    return;
  }
  if (!explored.reference) {
    expected = fixtures::success_or_refusal();
    if (explored.model.echo) expected = expected_of_an_echo(explored, *request);
  }
  if (!step.faults.empty() || is_unusual(explored, *request)) {
    if (!expected.allows_failure()) expected = {.any_of = {expected, {.error = fixtures::ExpectedError()}}};
  } else if (expected.allows_failure() && is_promised(explored, *request)) {
    expected = {.rule = "infer.ok"};
    return;
  }
  expected.rule = rule;
}

}  // namespace

std::size_t Plan::request_count() const {
  std::size_t count = 0;
  for (const PlannedStep& step : steps) count += step.requests.size();
  return count;
}

bool Plan::has_a_flaw() const {
  for (const PlannedStep& step : steps) {
    for (const PlannedRequest& planned : step.requests) {
      if (planned.flaw != Flaw::kNone) return true;
    }
  }
  return false;
}

std::optional<fixtures::Case> requests_of(const ExploredModel& explored, Plan plan) {
  if (explored.stateful()) mark_sequences(plan);
  fixtures::Case scenario{.wires = {plan.wire}, .pinned_pool_bytes = plan.pinned_pool_bytes};
  if (explored.own) scenario.models.emplace_back(*explored.own).memory = plan.memory;
  for (const PlannedStep& planned_step : plan.steps) {
    if (explored.decoupled() && !has_distinct_ids(planned_step)) return std::nullopt;
    fixtures::Step& step = scenario.steps.emplace_back(
        fixtures::Step{.faults = planned_step.faults, .streamed = explored.decoupled()});
    for (const PlannedRequest& planned : planned_step.requests) {
      if (!fits(explored, planned.request())) return std::nullopt;
      fixtures::Exchange& exchange = step.exchanges.emplace_back(planned.exchange);
      if (planned.flaw == Flaw::kNone) continue;
      std::optional<Request> flawed = with_flaw(planned, plan.wire);
      if (!flawed) return std::nullopt;
      exchange.request = *std::move(flawed);
      const bool is_miscounted =
          planned.flaw != Flaw::kNegativeSize && planned.flaw != Flaw::kUnknownDatatype;
      exchange.expect = {.error = fixtures::ExpectedError(),
                         .rule = is_miscounted ? "tensor.input-count" : "infer.rejects-invalid"};
    }
  }
  return scenario;
}

bool needs_the_reference(const ExploredModel& explored, const Plan& plan) {
  return explored.reference && (explored.diffs() || !plan.has_a_flaw());
}

bool is_promised(const ExploredModel& explored, const InferRequest& request) {
  // Models that keep state or stream often take one row at a time, whatever batches their server forms.
  if (!explored.model.sample || !explored.batched() || explored.stateful() || explored.decoupled())
    return false;
  const InferRequest& plain = *explored.model.plain;
  const auto is_alphanumeric = [](unsigned char letter) { return std::isalnum(letter) != 0; };
  if (request.parameters != plain.parameters || request.outputs != plain.outputs ||
      !std::ranges::all_of(request.id, is_alphanumeric))
    return false;
  const std::optional<std::int64_t> rows = rows_of(request.inputs);
  const std::optional<std::int64_t> sample_rows = rows_of(plain.inputs);
  if (!rows || !sample_rows || *rows > explored.model.config->max_rows) return false;
  std::vector<std::vector<Tensor>> known;
  known.reserve(*sample_rows);
  for (std::int64_t row = 0; row < *sample_rows; ++row) known.push_back(row_of(plain.inputs, row));
  for (std::int64_t row = 0; row < *rows; ++row) {
    if (std::ranges::count(known, row_of(request.inputs, row)) == 0) return false;
  }
  return true;
}

void settle_expectations(const ExploredModel& explored, const Plan& plan, fixtures::Case& scenario) {
  for (fixtures::Step& step : scenario.steps) {
    for (fixtures::Exchange& exchange : step.exchanges) settle_expectation(explored, plan, step, exchange);
  }
}

}  // namespace oipcheck::harness
