#include "backends/models/model_file.h"

#include <set>

#include "backends/models/builtin_backends.h"
#include "backends/tensor/text.h"

namespace oipcheck::backends {
namespace {

Result<const TensorSpec*> find_in_file(std::string_view role, const std::vector<TensorSpec>& tensors,
                                       const std::string& name, DataType datatype) {
  const TensorSpec* found = find_named(tensors, name);
  if (found == nullptr)
    return invalid_argument("the model file has no {} {}; it has {}", role, cite(name), names_of(tensors));
  if (found->datatype == datatype) return found;
  return invalid_argument("{} {} is declared as {}, but the model file has {}", role, cite(name),
                          name_of(datatype), name_of(found->datatype));
}

Status check_declared(std::string_view role, const std::vector<TensorSpec>& tensors, const ModelSpec& spec,
                      TensorSpec& declared) {
  OIP_ASSIGN(const TensorSpec* actual, find_in_file(role, tensors, declared.name, declared.datatype));
  declared.alternatives = actual->alternatives;
  declared.optional = declared.optional && actual->optional;
  if (actual->any_rank || declared.ragged || !declared.ragged_source.empty()) return {};
  const Shape shape = spec.full_shape(declared.reshape.value_or(declared.dims));
  // A scalar cannot be declared, so sizes of 1 stand for it.
  if (actual->dims.empty() && !spec.batched() && std::ranges::count(shape, 1) == std::ssize(shape)) {
    declared.reshape = Shape();
    return {};
  }
  if (matches(actual->dims, shape)) return {};
  return invalid_argument("{} {} is declared as {}{}, but the model file has {}", role, cite(declared.name),
                          format_shape(shape), spec.batched() ? " with its batch dimension" : "",
                          format_shape(actual->dims));
}

Status declare(std::string_view role, const TensorSpec& tensor, bool batched,
               std::vector<TensorSpec>& declared) {
  if (batched && !tensor.any_rank && (tensor.dims.empty() || tensor.dims.front() != kAnySize))
    return invalid_argument("{} {} is {} in the model file, so the model can have no max_batch_size", role,
                            cite(tensor.name), format_shape(tensor.dims));
  declared.push_back(as_declared(tensor, batched));
  return {};
}

}  // namespace

Status adopt_signature(const Signature& signature, ModelSpec& spec) {
  std::set<std::string> fed;
  const auto feed = [&](const std::string& name, DataType datatype) {
    fed.insert(name);
    return find_in_file("input", signature.inputs, name, datatype).status();
  };
  for (const ControlSpec& control : spec.controls()) OIP_TRY(feed(control.name, control.datatype));
  for (const BatchInputSpec& input : spec.batch_inputs) OIP_TRY(feed(input.name, input.datatype));
  for (const StateSpec& state : spec.states()) {
    OIP_TRY(feed(state.input_name, state.datatype));
    OIP_TRY(find_in_file("output", signature.outputs, state.output_name, state.datatype).status());
  }
  for (TensorSpec& input : spec.inputs) OIP_TRY(check_declared("input", signature.inputs, spec, input));
  for (TensorSpec& output : spec.outputs) OIP_TRY(check_declared("output", signature.outputs, spec, output));

  for (const TensorSpec& input : signature.inputs) {
    if (!fed.contains(input.name) && find_named(spec.inputs, input.name) == nullptr)
      OIP_TRY(declare("input", input, spec.batched(), spec.inputs));
  }
  for (const TensorSpec& output :
       spec.outputs.empty() ? std::span(signature.outputs) : std::span<const TensorSpec>()) {
    if (std::ranges::count(spec.states(), output.name, &StateSpec::output_name) == 0)
      OIP_TRY(declare("output", output, spec.batched(), spec.outputs));
  }
  if (spec.inputs.empty() || spec.outputs.empty())
    return invalid_argument("the model has no {} that the protocol can carry",
                            spec.inputs.empty() ? "input" : "output");
  return {};
}

TensorSpec as_declared(TensorSpec tensor, bool batched) {
  if (!batched || tensor.any_rank || tensor.dims.empty()) return tensor;
  tensor.dims.erase(tensor.dims.begin());
  if (tensor.dims.empty()) tensor.reshape = std::exchange(tensor.dims, {1});
  return tensor;
}

Result<Shape> reshaped(const Shape& shape, const Shape& from, Shape to) {
  auto variable = to.begin();
  for (std::size_t axis = 0; axis < from.size() && matches(from, shape); ++axis) {
    variable = std::find(variable, to.end(), kAnySize);
    if (from[axis] == kAnySize && variable != to.end()) *variable = shape[axis];
  }
  const Result<std::size_t> count = element_count(to);
  if (count.ok() && *count == *element_count(shape)) return to;
  return internal_error("cannot reshape {} to {}", format_shape(shape), format_shape(to));
}

Shape shape_for_model(const ModelSpec& spec, const TensorSpec& input, const Shape& shape) {
  if (!input.reshape) return shape;
  const Result<Shape> result = reshaped(shape, spec.shape_of(input), spec.full_shape(*input.reshape));
  return result.ok() ? *result : shape;
}

Shape shape_for_client(const ModelSpec& spec, const TensorSpec& output, const Shape& shape) {
  if (!output.reshape) return shape;
  const Result<Shape> result = reshaped(shape, spec.full_shape(*output.reshape), spec.shape_of(output));
  return result.ok() ? *result : shape;
}

bool makes_up_outputs(const ModelSpec& spec) {
  if (spec.stubs) return false;
  return spec.file ? !spec.file->facts().computes : spec.backend == kSignatureBackend;
}

}  // namespace oipcheck::backends
