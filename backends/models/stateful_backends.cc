#include "backends/models/stateful_backends.h"

#include "backends/models/arithmetic.h"
#include "backends/tensor/text.h"

namespace oipcheck::backends {
namespace {

// The state that it is named after, or else the one at its position, or else the last.
std::size_t state_shown_by(const ModelSpec& spec, std::size_t output) {
  const auto named = std::ranges::find(spec.states(), spec.outputs[output].name, &StateSpec::output_name);
  return named != spec.states().end() ? named - spec.states().begin()
                                      : std::min(output, spec.states().size() - 1);
}

Result<std::vector<Tensor>> step(const ModelSpec& spec, const std::vector<Tensor>& inputs,
                                 Result<Tensor> (*next)(const Tensor& state, const Tensor& input)) {
  std::vector<Tensor> results;
  for (std::size_t i = 0; i < spec.inputs.size(); ++i) {
    OIP_ASSIGN(results.emplace_back(), next(inputs[spec.inputs.size() + i], inputs[i]));
    results.back().name = spec.states()[i].output_name;
  }
  for (std::size_t i = 0; i < spec.outputs.size(); ++i) {
    Tensor shown = results[state_shown_by(spec, i)];
    if (std::exchange(shown.name, spec.outputs[i].name) != spec.outputs[i].name)
      results.push_back(std::move(shown));
  }
  return results;
}

Result<Tensor> add(const Tensor& state, const Tensor& input) {
  // A variable size starts at 1, so the first state is stretched to the input.
  OIP_ASSIGN(const Tensor stretched, broadcast(state, input.shape));
  return combine(Operation::kAdd, stretched, input);
}

}  // namespace

Status complete_stateful(ModelSpec& spec) {
  if (spec.takes_any_tensors()) {
    spec.inputs = {{"INPUT", DataType::kInt32, {kAnySize}}};
    spec.outputs = {{"OUTPUT", DataType::kInt32, {kAnySize}}};
  }
  if (!spec.sequence) {
    if (spec.batching)
      return invalid_argument("backend {} needs sequence_batching, not dynamic_batching", spec.backend);
    const std::int64_t rows = std::max<std::int64_t>(spec.max_batch_size, 1);
    spec.batching = BatchPolicy{.max_rows = rows};
    spec.sequence = SequenceSpec{.slots = static_cast<std::size_t>(rows)};
  }
  std::vector<StateSpec>& states = spec.sequence->states;
  if (const TensorSpec& input = spec.inputs[0]; states.empty()) {
    states.push_back({"INPUT_STATE", "OUTPUT_STATE", input.datatype, input.dims, input.dims});
    std::ranges::replace(states[0].initial_dims, kAnySize, 1);
  }
  const auto suits = [](const TensorSpec& input, const StateSpec& state) {
    return input.datatype == state.datatype && input.datatype != DataType::kBool && !input.ragged &&
           !input.optional;
  };
  if (!std::ranges::equal(spec.inputs, states, suits))
    return invalid_argument(
        "backend {} needs one state for each input, of its datatype, and no input that is BOOL, ragged or "
        "optional",
        spec.backend);
  for (std::size_t i = 0; i < spec.outputs.size(); ++i) {
    if (const StateSpec& state = states[state_shown_by(spec, i)];
        spec.outputs[i].datatype != state.datatype) {
      return invalid_argument("backend {} needs {} to be {}, like {}", spec.backend,
                              cite(spec.outputs[i].name), name_of(state.datatype), cite(state.input_name));
    }
  }
  return {};
}

Result<std::vector<Tensor>> accumulate(const ModelSpec& spec, const std::vector<Tensor>& inputs) {
  return step(spec, inputs, add);
}

Result<std::vector<Tensor>> append_to_state(const ModelSpec& spec, const std::vector<Tensor>& inputs) {
  return step(spec, inputs, concatenate);
}

}  // namespace oipcheck::backends
