#include "backends/models/model_config.h"

#include <sstream>

#include "backends/models/builtin_backends.h"
#include "backends/models/config_checker.h"
#include "backends/models/ensemble_model.h"
#include "backends/models/model_file.h"

namespace oipcheck::backends {
namespace {

template <typename Message>
TensorSpec& add_tensor(ConfigChecker& checker, std::string_view field, const Message& message,
                       std::vector<TensorSpec>& tensors) {
  if (find_named(tensors, message.name()) != nullptr)
    checker.fault(field, "{} {} is declared twice", field, cite(message.name()));
  TensorSpec& tensor =
      tensors.emplace_back(checker.tensor(field, message.name(), message.data_type(), message.dims()));
  tensor.holds_a_shape = message.is_shape_tensor();
  if (message.has_reshape())
    tensor.reshape.emplace(message.reshape().shape().begin(), message.reshape().shape().end());
  return tensor;
}

std::shared_ptr<const std::vector<std::string>> labels_in(const std::string& text) {
  std::vector<std::string> labels;
  std::istringstream lines(text.substr(text.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0));
  for (std::string line; std::getline(lines, line);) {
    if (line.ends_with('\r')) line.pop_back();
    labels.push_back(line);
  }
  return std::make_shared<const std::vector<std::string>>(std::move(labels));
}

void add_tensors(ConfigChecker& checker) {
  ModelSpec& spec = checker.spec;
  for (const auto& message : checker.config.input()) {
    TensorSpec& input = add_tensor(checker, "input", message, spec.inputs);
    input.ragged = message.allow_ragged_batch() && spec.batched();
    input.optional = message.optional();
  }
  for (const auto& message : checker.config.output()) {
    TensorSpec& output = add_tensor(checker, "output", message, spec.outputs);
    const auto text = message.label_filename().empty() ? std::nullopt
                                                       : checker.file("output", "", message.label_filename());
    if (text) output.labels = labels_in(*text);
  }
  if (spec.inputs.empty() != spec.outputs.empty() && !checker.context.stand_in && !checker.context.file)
    checker.fault(spec.inputs.empty() ? "output" : "input", "declare both input and output, or neither");
}

template <typename Message>
const TensorSpec* source_of(ConfigChecker& checker, std::string_view field, const Message& message) {
  const TensorSpec* source =
      message.source_input_size() == 1 ? find_named(checker.spec.inputs, message.source_input(0)) : nullptr;
  if (source == nullptr) checker.fault(field, "{} needs one declared input as source_input", field);
  return source;
}

void add_batch_input(ConfigChecker& checker, const inference::BatchInput& message) {
  const TensorSpec* source = source_of(checker, "batch_input", message);
  const auto datatype = datatype_of(message.data_type());
  if ((datatype != DataType::kInt32 && datatype != DataType::kFp32) ||
      !inference::BatchInput::Kind_IsValid(message.kind())) {
    checker.fault("batch_input", "batch_input needs a known kind, and TYPE_INT32 or TYPE_FP32 as data_type");
  } else if (source != nullptr) {
    for (const std::string& name : message.target_name())
      checker.spec.batch_inputs.push_back(
          {name, static_cast<BatchInputKind>(message.kind()), *datatype, source->name});
  }
}

void add_batch_output(ConfigChecker& checker, const inference::BatchOutput& message,
                      std::set<std::string>& named) {
  const TensorSpec* source = source_of(checker, "batch_output", message);
  for (const std::string& name : message.target_name()) {
    TensorSpec* target = find_named(checker.spec.outputs, name);
    if (target == nullptr || !named.insert(name).second) {
      checker.fault("batch_output", "target_name {} must be a declared output, named once", cite(name));
    } else if (source != nullptr && checker.spec.batched()) {
      target->ragged_source = source->name;
    }
  }
}

void add_dynamic_batching(ConfigChecker& checker, const inference::ModelDynamicBatching& message) {
  constexpr std::string_view kField = "dynamic_batching";
  const auto policy_of = [&](const inference::ModelQueuePolicy& given) {
    const QueuePolicy policy{given.max_queue_size(), duration_of(given.default_timeout_microseconds()),
                             given.allow_timeout_override(),
                             given.timeout_action() == inference::ModelQueuePolicy::DELAY};
    if (message.preserve_ordering() && policy.delays_on_timeout && policy.timeout > Duration(0))
      checker.fault(kField, "preserve_ordering cannot go with the timeout_action DELAY");
    return policy;
  };
  const auto check_level = [&](std::string_view what, std::uint64_t level) {
    if (message.priority_levels() > 0 && (level < 1 || level > message.priority_levels()))
      checker.fault(kField, "{} {} is not between 1 and priority_levels ({})", what, level,
                    message.priority_levels());
  };
  checker.spec.batching =
      checker.policy(kField, message.preferred_batch_size(), message.max_queue_delay_microseconds());
  QueueSpec& queue = checker.spec.queue;
  queue = {message.priority_levels(), message.default_priority_level(),
           policy_of(message.default_queue_policy())};
  check_level("default_priority_level", queue.default_level);
  for (const auto& [level, policy] : message.priority_queue_policy()) {
    check_level("priority_queue_policy", level);
    if (queue.levels > 0) queue.policy_by_level[level] = policy_of(policy);
  }
  if (message.preserve_ordering() && queue.levels > 1)
    checker.fault(kField, "preserve_ordering allows only one priority level");
}

void add_instances(ConfigChecker& checker) {
  std::vector<InstanceSpec> instances;
  for (int index = 0; index < checker.config.instance_group_size(); ++index) {
    const inference::ModelInstanceGroup& group = checker.config.instance_group(index);
    const std::size_t count = instance_count_of(group);
    for (std::size_t place = 0; place < count && instances.size() < kMaxInstances; ++place) {
      const int gpu = group.gpus().empty() ? 0 : group.gpus(static_cast<int>(place) % group.gpus_size());
      instances.push_back({index, static_cast<int>(place), gpu});
    }
  }
  if (!instances.empty()) checker.spec.instances = std::move(instances);
}

// This is a parameter of Triton's identity backend. A Python model or a library may read it for itself.
void add_execute_delay(ConfigChecker& checker) {
  const auto parameter = checker.config.parameters().find("execute_delay_ms");
  if (parameter == checker.config.parameters().end() || checker.context.file) return;
  const std::string& text = parameter->second.string_value();
  if (const auto milliseconds = parse_number<std::uint32_t>(trim(text))) {
    checker.spec.execute_delay = std::chrono::milliseconds(*milliseconds);
  } else {
    checker.fault("parameters", "execute_delay_ms must be a whole number of milliseconds, not {}",
                  cite(text));
  }
}

void complete_ensemble(ConfigChecker& checker) {
  ModelSpec& spec = checker.spec;
  spec.backend = kEnsembleBackend;
  spec.lenient = true;
  if (spec.platform.empty()) spec.platform = kEnsembleBackend;
  for (const auto& step : checker.config.ensemble_scheduling().step()) {
    spec.steps.push_back({step.model_name(),
                          step.model_version() > 0 ? std::to_string(step.model_version()) : "",
                          {step.input_map().begin(), step.input_map().end()},
                          {step.output_map().begin(), step.output_map().end()}});
  }
}

void complete_by_file(ConfigChecker& checker) {
  if (!checker.faults.empty()) return;
  checker.spec.file = checker.context.file;
  const ModelFile::Facts& facts = checker.spec.file->facts();
  checker.spec.lenient = facts.is_python;
  if (facts.is_a_library || facts.is_python) return;
  if (const Status status = adopt_signature(facts.signature, checker.spec); !status.ok())
    checker.fault("file", "{}", status.message());
}

void complete_by_backend(ConfigChecker& checker) {
  const Result<const Backend*> backend = find_backend(checker.spec.backend);
  if (backend.ok() && !checker.faults.empty()) return;
  ModelSpec completed = checker.spec;
  const Status status = backend.ok() ? (*backend)->complete(completed) : backend.status();
  if (status.ok()) {
    checker.spec = std::move(completed);
  } else if (checker.context.stand_in && (!backend.ok() || checker.spec.backend == "identity")) {
    // Triton has an identity backend of its own, which takes more than ours.
    checker.spec.backend = kSignatureBackend;
  } else {
    checker.fault("backend", "{}", status.message());
  }
}

template <typename Message>
void declare(const std::vector<TensorSpec>& tensors, google::protobuf::RepeatedPtrField<Message>& list) {
  for (const TensorSpec& tensor : std::span(tensors).subspan(list.size())) {
    Message& message = *list.Add();
    message.set_name(tensor.name);
    message.set_data_type(static_cast<inference::DataType>(config_number_of(tensor.datatype)));
    message.mutable_dims()->Add(tensor.dims.begin(), tensor.dims.end());
    if (tensor.reshape) message.mutable_reshape();
    if constexpr (requires { message.set_optional(true); }) message.set_optional(tensor.optional);
  }
}

// Returns the configuration with the defaults that Triton fills in, and what the backend has supplied.
std::string shown_config(inference::ModelConfig config, const ModelSpec& spec) {
  declare(spec.inputs, *config.mutable_input());
  declare(spec.outputs, *config.mutable_output());
  if (!config.has_version_policy()) config.mutable_version_policy()->mutable_latest()->set_num_versions(1);
  if (spec.decoupled) config.mutable_model_transaction_policy()->set_decoupled(true);
  const auto prefer_full = [&](auto& batching) {
    if (spec.batched() && batching.preferred_batch_size().empty())
      batching.add_preferred_batch_size(config.max_batch_size());
  };
  if (config.has_dynamic_batching()) prefer_full(*config.mutable_dynamic_batching());
  if (spec.sequence) {
    inference::ModelSequenceBatching& sequencing = *config.mutable_sequence_batching();
    if (sequencing.max_sequence_idle_microseconds() == 0)
      sequencing.set_max_sequence_idle_microseconds(spec.sequence->max_idle.count());
    if (sequencing.has_oldest()) prefer_full(*sequencing.mutable_oldest());
  }
  if (config.has_ensemble_scheduling()) return config.SerializeAsString();
  inference::ModelOptimizationPolicy& optimization = *config.mutable_optimization();
  if (!optimization.has_input_pinned_memory()) optimization.mutable_input_pinned_memory()->set_enable(true);
  if (!optimization.has_output_pinned_memory()) optimization.mutable_output_pinned_memory()->set_enable(true);
  if (config.instance_group().empty()) config.add_instance_group()->set_name(config.name());
  for (int i = 0; i < config.instance_group_size(); ++i) {
    using Group = inference::ModelInstanceGroup;
    Group& group = *config.mutable_instance_group(i);
    if (group.name().empty()) group.set_name(fmt::format("{}_{}", config.name(), i));
    const bool uses_cuda = spec.file && spec.file->facts().uses_cuda;
    if (group.kind() == Group::KIND_AUTO)
      group.set_kind(group.gpus().empty() && !uses_cuda ? Group::KIND_CPU : Group::KIND_GPU);
    // A backend may count on the list, which Triton fills in.
    if (group.kind() == Group::KIND_GPU && group.gpus().empty() && runs_a_library(spec)) group.add_gpus(0);
    group.set_count(std::max(group.count(), 1));
  }
  return config.SerializeAsString();
}

}  // namespace

CheckedConfig check_model_config(const inference::ModelConfig& config, const ConfigContext& context) {
  ConfigChecker checker{config, context};
  ModelSpec& spec = checker.spec;
  spec.name = config.name();
  spec.written_config = config.SerializeAsString();
  spec.backend = config.backend();
  spec.platform = config.platform().empty() ? config.backend() : config.platform();
  spec.max_batch_size = config.max_batch_size();
  spec.decoupled = config.model_transaction_policy().decoupled();
  if (spec.name.empty()) checker.fault("name", "a model needs a name");
  if (spec.max_batch_size < 0) checker.fault("max_batch_size", "max_batch_size must not be negative");
  add_tensors(checker);
  for (const auto& message : config.batch_input()) add_batch_input(checker, message);
  std::set<std::string> batch_targets;
  for (const auto& message : config.batch_output()) add_batch_output(checker, message, batch_targets);
  if (config.has_dynamic_batching()) add_dynamic_batching(checker, config.dynamic_batching());
  if (config.has_sequence_batching()) add_sequence_batching(checker);
  add_instances(checker);
  add_execute_delay(checker);
  spec.caches_responses = config.response_cache().enable() && !spec.sequence && !spec.decoupled;
  if (context.file) {
    complete_by_file(checker);
  } else if (config.has_ensemble_scheduling() && config.backend().empty()) {
    complete_ensemble(checker);
  } else {
    complete_by_backend(checker);
  }
  if (checker.faults.empty()) spec.config = shown_config(config, spec);
  return {std::move(spec), std::move(checker.faults)};
}

Status apply_completion(const inference::ModelConfig& completed, inference::ModelConfig& config) {
  config.set_max_batch_size(completed.max_batch_size());
  *config.mutable_input() = completed.input();
  *config.mutable_output() = completed.output();
  if (completed.has_model_transaction_policy())
    *config.mutable_model_transaction_policy() = completed.model_transaction_policy();
  const bool unscheduled = !config.has_dynamic_batching() && !config.has_sequence_batching();
  if (unscheduled && completed.has_dynamic_batching())
    *config.mutable_dynamic_batching() = completed.dynamic_batching();
  if (unscheduled && completed.has_sequence_batching())
    *config.mutable_sequence_batching() = completed.sequence_batching();
  if (config.has_dynamic_batching() == completed.has_dynamic_batching() &&
      config.has_sequence_batching() == completed.has_sequence_batching())
    return {};
  return invalid_argument("it changes the choice of scheduler");
}

}  // namespace oipcheck::backends
