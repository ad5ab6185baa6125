// This file checks the sequence_batching part of a configuration.
#include <cmath>
#include <set>

#include "backends/models/config_checker.h"
#include "backends/tensor/tensor.h"

namespace oipcheck::backends {
namespace {

using Sequencing = inference::ModelSequenceBatching;

constexpr std::string_view kField = "sequence_batching";
constexpr std::size_t kMaxInitialStateBytes = std::size_t{1} << 30;

// Each instance has slots of its own.
std::size_t count_instances(const inference::ModelConfig& config) {
  std::size_t count = 0;
  for (const auto& group : config.instance_group()) count += instance_count_of(group);
  return std::max<std::size_t>(count, 1);
}

void read_initial_state(ConfigChecker& checker, const Sequencing::State& message, StateSpec& state) {
  const Sequencing::InitialState& initial = message.initial_state(0);
  state.initial_dims.assign(initial.dims().begin(), initial.dims().end());
  if (message.initial_state_size() > 1 ||
      initial.state_data_case() == Sequencing::InitialState::STATE_DATA_NOT_SET ||
      initial.data_type() != message.data_type() || !matches(state.dims, state.initial_dims)) {
    checker.fault(kField,
                  "state {} takes one initial_state, with zero_data or a data_file, its own data_type and "
                  "dims that fit {}",
                  cite(state.input_name), format_shape(state.dims));
    return;
  }
  auto bytes =
      initial.has_data_file() ? checker.file(kField, "initial_state/", initial.data_file()) : std::nullopt;
  if (!bytes) return;
  // Triton takes the start of a file that is too long.
  const auto size = min_byte_size(state.datatype, state.initial_dims);
  if (state.datatype != DataType::kBytes && size.ok() && bytes->size() > *size) bytes->resize(*size);
  if (const Status status = check_layout(state.datatype, state.initial_dims, *bytes); !status.ok())
    checker.fault(kField, "data_file {}: {}", cite(initial.data_file()), status.message());
  state.initial_bytes = std::make_shared<const std::string>(*std::move(bytes));
}

StateSpec state_of(ConfigChecker& checker, const Sequencing::State& message) {
  const TensorSpec declared =
      checker.tensor(kField, message.input_name(), message.data_type(), message.dims());
  StateSpec state{declared.name, message.output_name(), declared.datatype, declared.dims, declared.dims};
  std::ranges::replace(state.initial_dims, kAnySize, 1);
  if (!message.initial_state().empty()) read_initial_state(checker, message, state);
  const auto size = min_byte_size(state.datatype, state.initial_dims);
  if (!size.ok() || *size > kMaxInitialStateBytes) {
    checker.fault(kField, "state {} must start with fixed sizes and at most 1 GiB, not {}",
                  cite(state.input_name), format_shape(state.initial_dims));
  }
  return state;
}

ControlSpec control_of(ConfigChecker& checker, const std::string& name, const Sequencing::Control& message) {
  using enum DataType;
  ControlSpec control{name, static_cast<ControlKind>(message.kind())};
  if (!Sequencing::Control::Kind_IsValid(message.kind()))
    checker.fault(kField, "control {} has an unknown kind", cite(name));
  std::vector<int> value_counts;
  const auto take = [&](DataType datatype, const auto& values) {
    if (values.empty()) return;
    value_counts.push_back(values.size());
    control.datatype = datatype;
    for (const auto value : values) store(value, control.false_then_true);
  };
  take(kInt32, message.int32_false_true());
  take(kFp32, message.fp32_false_true());
  take(kBool, message.bool_false_true());
  if (control.kind != ControlKind::kId) {
    if (value_counts != std::vector{2})
      checker.fault(
          kField,
          "control {} needs two values in one of int32_false_true, fp32_false_true and bool_false_true",
          cite(name));
    return control;
  }
  control.datatype = datatype_of(message.data_type()).value_or(kBool);
  if (!value_counts.empty() ||
      std::ranges::count(std::array{kUint64, kInt64, kUint32, kInt32, kBytes}, control.datatype) == 0)
    checker.fault(kField,
                  "control {} needs no values, and as data_type TYPE_STRING or an integer of 32 or 64 bits",
                  cite(name));
  return control;
}

std::vector<ControlSpec> controls_of(ConfigChecker& checker) {
  std::vector<ControlSpec> controls;
  for (const auto& input : checker.config.sequence_batching().control_input()) {
    if (input.name().empty() || find_named(controls, input.name()) != nullptr)
      checker.fault(kField, "control_input {} needs a name of its own", cite(input.name()));
    for (const auto& message : input.control()) {
      ControlSpec control = control_of(checker, input.name(), message);
      if (std::ranges::count(controls, control.kind, &ControlSpec::kind) > 0)
        checker.fault(kField, "two controls have the kind {}",
                      Sequencing::Control::Kind_Name(message.kind()));
      controls.push_back(std::move(control));
    }
  }
  return controls;
}

BatchPolicy direct_policy(ConfigChecker& checker, const Sequencing::StrategyDirect& direct) {
  const float share = direct.minimum_slot_utilization();
  const bool legal = share >= 0 && share <= 1;
  if (!legal) checker.fault(kField, "minimum_slot_utilization must be from 0 to 1");
  BatchPolicy policy = checker.policy(kField, {}, direct.max_queue_delay_microseconds());
  policy.enough_rows =
      legal ? static_cast<std::int64_t>(std::ceil(share * static_cast<float>(policy.max_rows))) : 0;
  return policy;
}

}  // namespace

void add_sequence_batching(ConfigChecker& checker) {
  const Sequencing& message = checker.config.sequence_batching();
  SequenceSpec sequence{.slots = static_cast<std::size_t>(checker.max_rows()),
                        .controls = controls_of(checker),
                        .iterative = message.iterative_sequence()};
  if (message.max_sequence_idle_microseconds() > 0)
    sequence.max_idle = duration_of(message.max_sequence_idle_microseconds());
  const Sequencing::StrategyOldest& oldest = message.oldest();
  if (message.has_oldest()) {
    checker.spec.batching =
        checker.policy(kField, oldest.preferred_batch_size(), oldest.max_queue_delay_microseconds());
  } else {
    checker.spec.batching = direct_policy(checker, message.direct());
  }
  if (oldest.max_candidate_sequences() > 0) sequence.slots = oldest.max_candidate_sequences();
  sequence.slots *= count_instances(checker.config);

  std::set<std::string> input_names;
  std::set<std::string> output_names;
  for (const auto& state : message.state()) {
    if (!input_names.insert(state.input_name()).second ||
        find_named(checker.spec.inputs, state.input_name()) != nullptr)
      checker.fault(kField, "the state's input_name {} is already taken", cite(state.input_name()));
    if (state.output_name().empty() || !output_names.insert(state.output_name()).second)
      checker.fault(kField, "state {} needs an output_name of its own", cite(state.input_name()));
    sequence.states.push_back(state_of(checker, state));
  }
  checker.spec.sequence = std::move(sequence);
}

}  // namespace oipcheck::backends
