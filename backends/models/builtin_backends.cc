#include "backends/models/builtin_backends.h"

#include "backends/models/arithmetic.h"
#include "backends/models/function_model.h"
#include "backends/tensor/text.h"

namespace oipcheck {
namespace {

using Tensors = std::vector<Tensor>;

Status require_stateless(const ModelSpec& spec) {
  if (spec.states().empty()) return {};
  return invalid_argument("backend {} keeps no state; use accumulate", spec.backend);
}

Status require_same_datatype(const ModelSpec& spec, const TensorSpec& tensor, const TensorSpec& source) {
  if (tensor.datatype == source.datatype) return {};
  return invalid_argument("backend {} needs {} to be {}, like {}", spec.backend, cite(tensor.name),
                          name_of(source.datatype), cite(source.name));
}

Status complete_echo(ModelSpec& spec) {
  for (const TensorSpec& output : spec.outputs) {
    const TensorSpec* input = find_named(spec.inputs, output.name);
    if (input == nullptr)
      return invalid_argument("backend echo needs an input named like output {}", cite(output.name));
    OIP_TRY(require_same_datatype(spec, output, *input));
  }
  return require_stateless(spec);
}

Result<Tensors> echo(const ModelSpec& /*spec*/, Tensors inputs) { return inputs; }

Status complete_identity(ModelSpec& spec) {
  if (spec.inputs.size() != spec.outputs.size())
    return invalid_argument("backend identity needs one output for each input");
  for (std::size_t i = 0; i < spec.inputs.size(); ++i)
    OIP_TRY(require_same_datatype(spec, spec.outputs[i], spec.inputs[i]));
  return require_stateless(spec);
}

Result<Tensors> identity(const ModelSpec& spec, Tensors inputs) {
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    inputs[i].name = spec.takes_any_tensors() ? fmt::format("OUTPUT{}", i) : spec.outputs[i].name;
  }
  return inputs;
}

TensorSpec int32_vector(std::string name) { return {std::move(name), DataType::kInt32, {kAnySize}}; }

Status complete_add_sub(ModelSpec& spec) {
  if (spec.takes_any_tensors()) {
    spec.inputs = {int32_vector("INPUT0"), int32_vector("INPUT1")};
    spec.outputs = {int32_vector("OUTPUT0"), int32_vector("OUTPUT1")};
  }
  if (spec.inputs.size() != 2 || spec.outputs.size() != 2)
    return invalid_argument("backend add_sub needs two inputs and two outputs");
  const TensorSpec& first = spec.inputs[0];
  if (!is_integer(first.datatype) && !is_float(first.datatype))
    return invalid_argument("backend add_sub needs numbers, not {}", name_of(first.datatype));
  for (const TensorSpec& other : {spec.inputs[1], spec.outputs[0], spec.outputs[1]})
    OIP_TRY(require_same_datatype(spec, other, first));
  return require_stateless(spec);
}

Result<Tensors> add_sub(const ModelSpec& spec, const Tensors& inputs) {
  Tensors outputs(2);
  OIP_ASSIGN(outputs[0], combine(Operation::kAdd, inputs[0], inputs[1]));
  OIP_ASSIGN(outputs[1], combine(Operation::kSubtract, inputs[0], inputs[1]));
  outputs[0].name = spec.outputs[0].name;
  outputs[1].name = spec.outputs[1].name;
  return outputs;
}

Status complete_accumulate(ModelSpec& spec) {
  if (spec.takes_any_tensors()) {
    spec.inputs = {int32_vector("INPUT")};
    spec.outputs = {int32_vector("OUTPUT")};
  }
  if (!spec.sequence) {
    if (spec.batching)
      return invalid_argument("backend accumulate needs sequence_batching, not dynamic_batching");
    const std::int64_t rows = std::max<std::int64_t>(spec.max_batch_size, 1);
    spec.batching = BatchPolicy{.max_rows = rows};
    spec.sequence = SequenceSpec{.slots = static_cast<std::size_t>(rows)};
  }
  const TensorSpec& input = spec.inputs[0];
  std::vector<StateSpec>& states = spec.sequence->states;
  if (states.empty()) {
    states.push_back({"INPUT_STATE", "OUTPUT_STATE", input.datatype, input.dims, input.dims});
    std::ranges::replace(states[0].initial_dims, kAnySize, 1);
  }
  if (spec.inputs.size() != 1 || states.size() != 1 || input.datatype == DataType::kBool || input.ragged) {
    return invalid_argument("backend accumulate needs one input, neither BOOL nor ragged, and one state");
  }
  for (const TensorSpec& output : spec.outputs) OIP_TRY(require_same_datatype(spec, output, input));
  return require_same_datatype(spec, {states[0].input_name, states[0].datatype}, input);
}

Result<Tensors> accumulate(const ModelSpec& spec, Tensors inputs) {
  // A variable size starts at 1, so the first state is stretched to the input.
  OIP_ASSIGN(const Tensor state, broadcast(std::move(inputs[1]), inputs[0].shape));
  OIP_ASSIGN(Tensor sum, combine(Operation::kAdd, state, inputs[0]));
  sum.name = spec.states()[0].output_name;
  Tensors outputs{sum};
  for (const TensorSpec& output : spec.outputs) {
    if (output.name != sum.name) outputs.emplace_back(sum).name = output.name;
  }
  return outputs;
}

Backend function_backend(std::string_view name, Status (*complete)(ModelSpec&),
                         const ModelFunction& function) {
  return {name, complete, [=](const ModelSpec& spec, ModelResources resources) {
            return make_function_model(spec, function, std::move(resources));
          }};
}

const std::vector<Backend>& backends() {
  static const std::vector<Backend> kBackends{
      function_backend("echo", complete_echo, echo),
      function_backend("identity", complete_identity, identity),
      function_backend("add_sub", complete_add_sub, add_sub),
      function_backend("accumulate", complete_accumulate, accumulate),
  };
  return kBackends;
}

ModelSpec builtin_model(const std::string& name, std::int64_t max_batch_size,
                        std::optional<BatchPolicy> batching = {}) {
  ModelSpec spec{.name = name,
                 .backend = name,
                 .platform = name,
                 .max_batch_size = max_batch_size,
                 .batching = std::move(batching)};
  if (const Status status = (*find_backend(name))->complete(spec); !status.ok())
    throw std::logic_error(status.message());
  return spec;
}

// An echo that declares its one input, as a raw binary request needs.
ModelSpec fp32_identity(std::int64_t rows) {
  ModelSpec spec = builtin_model("identity", rows, BatchPolicy{.max_rows = rows});
  spec.name = "fp32_identity";
  spec.inputs = {{"INPUT0", DataType::kFp32, {kAnySize}}};
  spec.outputs = {{"OUTPUT0", DataType::kFp32, {kAnySize}}};
  return spec;
}

}  // namespace

Result<const Backend*> find_backend(std::string_view name) {
  if (const Backend* backend = find_named(backends(), name)) return backend;
  std::vector<std::string> names;
  for (const Backend& backend : backends()) names.emplace_back(backend.name);
  return invalid_argument("{}; the backends are {}",
                          name.empty() ? "a model needs a backend" : "unknown backend " + cite(name),
                          join(names, ", "));
}

const std::vector<ModelSpec>& builtin_models() {
  constexpr std::int64_t kRows = 8;
  static const std::vector<ModelSpec> kModels{builtin_model("echo", 0), builtin_model("identity", 0),
                                              builtin_model("add_sub", kRows, BatchPolicy{.max_rows = kRows}),
                                              builtin_model("accumulate", kRows), fp32_identity(kRows)};
  return kModels;
}

}  // namespace oipcheck
