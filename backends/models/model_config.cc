#include "backends/models/model_config.h"

#include <algorithm>
#include <set>

#include "backends/models/builtin_backends.h"
#include "backends/tensor/text.h"
#include "model_config.pb.h"

namespace oipcheck {
namespace {

using Sequencing = inference::ModelSequenceBatching;

constexpr std::size_t kMaxInitialStateBytes = std::size_t{1} << 30;

class ConfigChecker {
 public:
  CheckedConfig check(const inference::ModelConfig& config) && {
    spec_.name = config.name();
    spec_.backend = config.backend();
    spec_.platform = config.platform().empty() ? config.backend() : config.platform();
    spec_.max_batch_size = config.max_batch_size();
    if (spec_.name.empty()) fault("name", "a model needs a name");
    if (spec_.max_batch_size < 0) fault("max_batch_size", "max_batch_size must not be negative");
    for (const auto& input : config.input()) {
      add_tensor("input", input, spec_.inputs).ragged = input.allow_ragged_batch();
      if (input.allow_ragged_batch() && !spec_.batched())
        fault("input", "allow_ragged_batch needs a max_batch_size above 0");
    }
    for (const auto& output : config.output()) add_tensor("output", output, spec_.outputs);
    if (spec_.inputs.empty() != spec_.outputs.empty()) {
      fault(spec_.inputs.empty() ? "output" : "input", "declare both input and output, or neither");
    }
    for (const auto& batch_output : config.batch_output()) add_batch_output(batch_output);
    if (config.has_dynamic_batching()) spec_.batching = policy("dynamic_batching", config.dynamic_batching());
    if (config.has_sequence_batching()) add_sequencing(config.sequence_batching());

    const Result<const Backend*> backend = find_backend(spec_.backend);
    if (!backend.ok()) {
      fault("backend", backend.status().message());
    } else if (faults_.empty()) {
      if (const Status status = (*backend)->complete(spec_); !status.ok()) fault("backend", status.message());
    }
    return {std::move(spec_), std::move(faults_)};
  }

 private:
  void fault(std::string_view field, std::string message) {
    faults_.push_back({std::string(field), std::move(message)});
  }

  template <typename Message>
  TensorSpec tensor(std::string_view field, const std::string& name, const Message& message) {
    TensorSpec tensor{.name = name, .dims = {message.dims().begin(), message.dims().end()}};
    if (name.empty()) fault(field, "a tensor has no name");
    const auto* const datatype = std::ranges::find(kDataTypes, message.data_type(), config_number_of);
    if (datatype == kDataTypes.end()) {
      fault(field, fmt::format("{} needs a data_type", cite(name)));
    } else {
      tensor.datatype = *datatype;
    }
    const bool legal =
        std::ranges::all_of(tensor.dims, [](std::int64_t size) { return size > 0 || size == kAnySize; });
    if (tensor.dims.empty() || !legal) {
      fault(field, fmt::format("{} has dims {}; it needs one or more sizes, each positive or -1", cite(name),
                               format_shape(tensor.dims)));
    }
    return tensor;
  }

  template <typename Message>
  TensorSpec& add_tensor(std::string_view field, const Message& message, std::vector<TensorSpec>& tensors) {
    if (find_named(tensors, message.name()) != nullptr)
      fault(field, fmt::format("{} {} is declared twice", field, cite(message.name())));
    return tensors.emplace_back(tensor(field, message.name(), message));
  }

  void add_batch_output(const inference::BatchOutput& message) {
    const TensorSpec* source =
        message.source_input_size() == 1 ? find_named(spec_.inputs, message.source_input(0)) : nullptr;
    if (source == nullptr || message.target_name().empty() || !spec_.batched()) {
      fault("batch_output",
            "batch_output needs a target_name, one declared input as source_input, and a max_batch_size "
            "above 0");
      return;
    }
    for (const std::string& name : message.target_name()) {
      TensorSpec* target = find_named(spec_.outputs, name);
      if (target == nullptr || target->dims.size() != source->dims.size()) {
        fault("batch_output", fmt::format("{} must be a declared output with the rank of {}", cite(name),
                                          cite(source->name)));
      } else {
        target->ragged_source = source->name;
      }
    }
  }

  Duration duration(std::string_view field, std::uint64_t microseconds) {
    if (std::cmp_less_equal(microseconds, kMaxDuration.count())) return Duration(microseconds);
    fault(field, fmt::format("{} microseconds is more than the limit of one year", microseconds));
    return {};
  }

  std::int64_t max_rows() const { return std::max<std::int64_t>(spec_.max_batch_size, 1); }

  template <typename Message>
  BatchPolicy policy(std::string_view field, const Message& message) {
    BatchPolicy policy{.max_rows = max_rows(),
                       .max_delay = duration(field, message.max_queue_delay_microseconds())};
    for (const int rows : message.preferred_batch_size()) {
      if (rows < 1 || rows > spec_.max_batch_size) {
        fault(field, fmt::format("preferred_batch_size {} is not between 1 and max_batch_size ({})", rows,
                                 spec_.max_batch_size));
      }
      policy.preferred_rows.push_back(rows);
    }
    std::ranges::sort(policy.preferred_rows);
    return policy;
  }

  void add_sequencing(const Sequencing& message) {
    SequenceSpec sequence{.slots = static_cast<std::size_t>(max_rows())};
    spec_.batching = BatchPolicy{.max_rows = max_rows()};
    if (message.max_sequence_idle_microseconds() > 0)
      sequence.max_idle = duration(kSequencing, message.max_sequence_idle_microseconds());
    if (message.has_oldest()) {
      if (message.oldest().max_candidate_sequences() < 1)
        fault(kSequencing, "oldest needs a max_candidate_sequences of 1 or more");
      sequence.slots = message.oldest().max_candidate_sequences();
      spec_.batching = policy(kSequencing, message.oldest());
    }
    std::set<std::string> input_names;
    std::set<std::string> output_names;
    for (const auto& state : message.state()) {
      if (!input_names.insert(state.input_name()).second ||
          find_named(spec_.inputs, state.input_name()) != nullptr) {
        fault(kSequencing,
              fmt::format("the state's input_name {} is already taken", cite(state.input_name())));
      }
      if (state.output_name().empty() || !output_names.insert(state.output_name()).second) {
        fault(kSequencing, fmt::format("state {} needs an output_name of its own", cite(state.input_name())));
      }
      sequence.states.push_back(state_spec(state));
    }
    spec_.sequence = std::move(sequence);
  }

  StateSpec state_spec(const Sequencing::State& message) {
    const TensorSpec declared = tensor(kSequencing, message.input_name(), message);
    StateSpec state{declared.name, message.output_name(), declared.datatype, declared.dims, declared.dims};
    std::ranges::replace(state.initial_dims, kAnySize, 1);
    for (const auto& initial : message.initial_state()) {
      state.initial_dims.assign(initial.dims().begin(), initial.dims().end());
      if (message.initial_state_size() > 1 || !initial.zero_data() ||
          initial.data_type() != message.data_type() || !matches(state.dims, state.initial_dims)) {
        fault(kSequencing,
              fmt::format(
                  "state {} takes one initial_state, with zero_data, its own data_type and dims that fit {}",
                  cite(state.input_name), format_shape(state.dims)));
      }
    }
    const auto size = min_byte_size(state.datatype, state.initial_dims);
    if (!size.ok() || *size > kMaxInitialStateBytes) {
      fault(kSequencing, fmt::format("state {} must start with fixed sizes and at most 1 GiB, not {}",
                                     cite(state.input_name), format_shape(state.initial_dims)));
    }
    return state;
  }

  static constexpr std::string_view kSequencing = "sequence_batching";

  ModelSpec spec_;
  std::vector<ConfigFault> faults_;
};

}  // namespace

CheckedConfig check_model_config(const inference::ModelConfig& config) {
  return ConfigChecker().check(config);
}

}  // namespace oipcheck
