#include "conformance/probes/inputs.h"

#include <random>

#include "backends/tensor/element.h"

namespace oipcheck::conformance {
namespace {

constexpr std::size_t kMaxInputElements = std::size_t{4} << 20;

std::string ordinary_element(DataType datatype, std::size_t position, std::size_t seed) {
  if (datatype == DataType::kBool) return (((seed + 1) >> (position % 4)) & 1) != 0 ? "true" : "false";
  const std::size_t digit = 1 + (position + seed) % 9;
  return is_float(datatype) ? fmt::format("{}", static_cast<double>(digit) / 16) : std::to_string(digit);
}

Tensor filled(std::string name, DataType datatype, Shape shape, const std::vector<std::string>& cycle) {
  std::vector<std::string> elements(cycle.size());
  for (std::size_t i = 0; i < cycle.size(); ++i) {
    if (!parse_element(datatype, cycle[i], elements[i]).ok())
      throw std::logic_error("no such value: " + cycle[i]);
  }
  Tensor tensor{std::move(name), datatype, std::move(shape)};
  const std::size_t count = *element_count(tensor.shape);
  for (std::size_t i = 0; i < count; ++i) tensor.bytes += elements[i % elements.size()];
  return tensor;
}

}  // namespace

Tensor ordinary_tensor(std::string name, DataType datatype, Shape shape, std::size_t seed) {
  std::vector<std::string> cycle(datatype == DataType::kBool ? 4 : 9);
  for (std::size_t i = 0; i < cycle.size(); ++i) cycle[i] = ordinary_element(datatype, i, seed);
  return filled(std::move(name), datatype, std::move(shape), cycle);
}

InferRequest with_seed(InferRequest request, std::size_t seed) {
  for (std::size_t i = 0; i < request.inputs.size(); ++i) {
    Tensor& input = request.inputs[i];
    input.bytes = ordinary_tensor("", input.datatype, input.shape, seed + 2 * i).bytes;
  }
  return request;
}

Result<std::vector<Tensor>> inputs_from(std::span<const TensorMetadata> declared, Sizing sizing) {
  std::vector<Tensor> inputs;
  std::size_t elements = 0;
  for (const TensorMetadata& input : declared) {
    Shape shape = input.shape;
    if (!shape.empty() && shape[0] == kAnySize) shape[0] = sizing.first;
    std::ranges::replace(shape, kAnySize, sizing.others);
    const Result<std::size_t> count = element_count(shape);
    elements += count.ok() ? std::max<std::size_t>(*count, 1) : kMaxInputElements + 1;
    if (elements > kMaxInputElements)
      return invalid_argument("the metadata calls for more than {} elements; pass --sample",
                              kMaxInputElements);
    inputs.push_back(ordinary_tensor(input.name, input.datatype, std::move(shape), 2 * inputs.size()));
  }
  return inputs;
}

Parameter fresh_sequence_id(bool text) {
  // Within what a model's INT32 id input can hold.
  const std::int64_t number = (std::int64_t{1} << 30) + std::random_device()() % (std::int64_t{1} << 30);
  return text ? Parameter(fmt::format("oipcheck-{}", number)) : number;
}

Parameter renew_sequence_id(InferRequest& request) {
  Parameter& id = request.parameters.at(std::string(kSequenceId));
  id = fresh_sequence_id(std::holds_alternative<std::string>(id));
  return id;
}

bool is_large(std::span<const Tensor> inputs) {
  return std::ranges::any_of(inputs, [](const Tensor& input) { return input.bytes.size() > kLargeBytes; });
}

namespace {

Result<std::vector<InferRequest>> candidate_inputs(const ModelUnderTest& tested) {
  if (tested.sample) return std::vector{*tested.sample};
  if (tested.takes_any_tensors())
    return std::vector{InferRequest{.inputs = {ordinary_tensor("input0", DataType::kFp32, {2, 3})}}};
  if (tested.metadata.inputs.empty())
    return not_found("no inputs are known from the metadata; pass --sample or --echo");

  OIP_ASSIGN(std::vector<Tensor> ones, inputs_from(tested.metadata.inputs, {}));
  for (Tensor& input : ones) input = filled(input.name, input.datatype, input.shape, {"1"});
  std::vector<InferRequest> candidates;
  for (const Sizing sizing : {Sizing{2, 3}, Sizing{1, 3}, Sizing{1, 1}}) {
    const auto inputs = inputs_from(tested.metadata.inputs, sizing);
    if (inputs.ok() && (candidates.empty() || candidates.back().inputs != *inputs))
      candidates.push_back({.inputs = *inputs});
  }
  candidates.push_back({.inputs = std::move(ones)});
  return candidates;
}

}  // namespace

// To a model that keeps state, each is a whole sequence.
Result<std::vector<InferRequest>> candidate_requests(const ModelUnderTest& tested) {
  OIP_ASSIGN(std::vector<InferRequest> candidates, candidate_inputs(tested));
  if (!tested.keeps_state()) return candidates;
  const auto has_several_rows = [&](const InferRequest& request) {
    const Shape& shape = request.inputs.front().shape;
    return tested.config->batched && !tested.sample && !shape.empty() && shape[0] > 1;
  };
  if (!std::ranges::all_of(candidates, has_several_rows)) std::erase_if(candidates, has_several_rows);
  for (InferRequest& request : candidates) {
    request.parameters[std::string(kSequenceId)] =
        fresh_sequence_id(tested.config->ids_are_text.value_or(false));
    for (const std::string_view flag : {kSequenceStart, kSequenceEnd})
      request.parameters[std::string(flag)] = true;
  }
  return candidates;
}

}  // namespace oipcheck::conformance
