#include "mocks/repository/triton_rules.h"

#include "backends/models/config_checker.h"

namespace oipcheck::mocks {
namespace {

using Config = inference::ModelConfig;

constexpr std::string_view kEnsemble = "ensemble";
constexpr std::string_view kTensorRt = "tensorrt_plan";

struct Runtime {
  std::string_view backend;
  std::string_view platform;  // It is empty if the backend takes any.
  std::string_view file;
};

constexpr auto kRuntimes = std::to_array<Runtime>({
    {"tensorflow", "tensorflow_savedmodel", "model.savedmodel"},
    {"tensorflow", "tensorflow_graphdef", "model.graphdef"},
    {"tensorrt", kTensorRt, "model.plan"},
    {"onnxruntime", "onnxruntime_onnx", "model.onnx"},
    {"openvino", "", "model.xml"},
    {"pytorch", "pytorch_libtorch", "model.pt"},
    {"pytorch", "torch_aoti", "model.pt2"},
    {"python", "", "model.py"},
});

const Runtime* runtime_of(const Config& config, const ModelFolder& folder) {
  const auto has_file = [&](const Runtime& runtime) {
    const std::string file(runtime.file);
    if (!config.default_model_filename().empty()) return config.default_model_filename() == file;
    return !folder.versions.empty() && folder.versions.begin()->second.contains(file);
  };
  const Runtime* found = nullptr;
  for (const Runtime& runtime : kRuntimes) {
    const bool backend_named = config.backend() == runtime.backend;
    const bool platform_named = !runtime.platform.empty() && config.platform() == runtime.platform;
    if ((!backend_named && !config.backend().empty()) ||
        (!platform_named && !runtime.platform.empty() && !config.platform().empty()))
      continue;
    if (platform_named || (has_file(runtime) && config.platform().empty())) return &runtime;
    if (backend_named && found == nullptr) found = &runtime;
  }
  return found;
}

// Returns the product of the fixed sizes between each two variable ones.
std::vector<double> spans_of(const google::protobuf::RepeatedField<std::int64_t>& dims) {
  std::vector<double> spans{1};
  for (const std::int64_t size : dims) {
    if (size == kAnySize) {
      spans.push_back(1);
    } else {
      spans.back() *= static_cast<double>(size);
    }
  }
  return spans;
}

template <typename Message>
void check_tensor(backends::ConfigChecker& checker, std::string_view field, const Message& tensor) {
  const std::string name = cite(tensor.name());
  const auto& reshape = tensor.reshape().shape();
  if (tensor.has_reshape() && reshape.empty() && checker.config.max_batch_size() == 0)
    checker.fault(field, "{} cannot have an empty reshape in a model with no max_batch_size", name);
  const bool legal =
      std::ranges::all_of(reshape, [](std::int64_t size) { return size > 0 || size == kAnySize; });
  if (tensor.has_reshape() && (!legal || spans_of(tensor.dims()) != spans_of(reshape)))
    checker.fault(field, "the reshape of {} does not hold the same elements as its dims", name);
  if ((tensor.is_shape_tensor() || tensor.is_non_linear_format_io()) &&
      checker.config.platform() != kTensorRt)
    checker.fault(field, "{} can be a shape tensor, or have a non-linear format, only on {}", name,
                  kTensorRt);
  if (tensor.is_non_linear_format_io() && tensor.dims_size() != 3)
    checker.fault(field, "{} needs 3 dims for a non-linear format", name);
}

void check_runtime(backends::ConfigChecker& checker, const ModelFolder& folder) {
  const Config& config = checker.config;
  if ((config.platform() == kEnsemble) != config.has_ensemble_scheduling())
    checker.fault("platform", "the platform 'ensemble' and ensemble_scheduling need each other");
  if (config.platform() == kEnsemble) {
    if (!config.backend().empty() || !config.instance_group().empty() || config.has_optimization() ||
        !config.model_warmup().empty())
      checker.fault("platform", "an ensemble takes no backend, instance_group, optimization or model_warmup");
  } else if (config.backend().empty() && config.platform().empty()) {
    checker.fault("backend", "no backend or platform is given, and no model file tells them");
  } else if (config.backend().empty()) {
    checker.fault("platform", "unknown platform {}; name a backend", cite(config.platform()));
  } else if (runtime_of(config, folder) == nullptr &&
             std::ranges::count(kRuntimes, config.backend(), &Runtime::backend) > 0) {
    checker.fault("platform", "the platform {} does not go with the backend {}", cite(config.platform()),
                  cite(config.backend()));
  }
}

void check_instances(backends::ConfigChecker& checker) {
  using Group = inference::ModelInstanceGroup;
  for (const Group& group : checker.config.instance_group()) {
    if (!group.gpus().empty() && (group.kind() == Group::KIND_CPU || group.kind() == Group::KIND_MODEL))
      checker.fault("instance_group", "a group of {} cannot name gpus", Group::Kind_Name(group.kind()));
    if (std::ranges::any_of(group.gpus(), [](int gpu) { return gpu < 0; }))
      checker.fault("instance_group", "gpus are numbered from 0");
    if (!group.profile().empty() && checker.config.platform() != kTensorRt)
      checker.fault("instance_group", "a profile is only for {}", kTensorRt);
  }
}

void check_warmup(backends::ConfigChecker& checker, const inference::ModelWarmup& warmup) {
  constexpr std::string_view kField = "model_warmup";
  for (const auto& [name, input] : warmup.inputs()) {
    if (std::ranges::count(input.dims(), kAnySize) > 0)
      checker.fault(kField, "the warm-up input {} cannot have a variable size", cite(name));
    if (input.input_data_type_case() == inference::ModelWarmup::Input::INPUT_DATA_TYPE_NOT_SET)
      checker.fault(kField, "the warm-up input {} needs zero_data, random_data or an input_data_file",
                    cite(name));
    if (input.has_input_data_file()) checker.file(kField, "warmup/", input.input_data_file());
  }
}

void check_versions(backends::ConfigChecker& checker, const ModelFolder& folder) {
  const std::vector<std::int64_t> versions = versions_to_serve(checker.config, folder);
  const auto has_folder = [&](std::int64_t version) { return folder.versions.contains(version); };
  if (folder.versions.empty()) {
    checker.fault("", "the model has no version folder, such as '1'");
  } else if (std::ranges::none_of(versions, has_folder)) {
    checker.fault("version_policy", "version_policy chooses none of the model's version folders");
  }
}

}  // namespace

void complete_runtime(Config& config, const ModelFolder& folder) {
  if (config.name().empty()) config.set_name(folder.name);
  const Runtime* runtime = runtime_of(config, folder);
  if (runtime == nullptr) {
    // The folder may be named MODEL.BACKEND.
    const std::size_t dot = folder.name.find('.');
    if (config.backend().empty() && config.platform().empty() && dot != std::string::npos)
      config.set_backend(folder.name.substr(dot + 1));
    return;
  }
  config.set_backend(std::string(runtime->backend));
  if (config.platform().empty()) config.set_platform(std::string(runtime->platform));
  if (config.default_model_filename().empty()) config.set_default_model_filename(std::string(runtime->file));
}

std::vector<std::int64_t> versions_to_serve(const Config& config, const ModelFolder& folder) {
  const inference::ModelVersionPolicy& policy = config.version_policy();
  std::set<std::int64_t> versions(policy.specific().versions().begin(), policy.specific().versions().end());
  std::size_t latest = 1;
  if (policy.has_specific()) latest = 0;
  if (policy.has_all()) latest = SIZE_MAX;
  if (policy.has_latest()) latest = policy.latest().num_versions();
  for (auto version = folder.versions.rbegin(); version != folder.versions.rend() && versions.size() < latest;
       ++version)
    versions.insert(version->first);
  return {versions.begin(), versions.end()};
}

std::vector<backends::ConfigFault> check_as_triton(const Config& config, const ModelFolder& folder) {
  const backends::ConfigContext context{folder.read_file};
  backends::ConfigChecker checker{config, context};
  if (config.name() != folder.name)
    checker.fault("name", "the name {} is not that of the folder, {}", cite(config.name()),
                  cite(folder.name));
  check_runtime(checker, folder);
  check_versions(checker, folder);
  check_instances(checker);
  for (const auto& warmup : config.model_warmup()) {
    // Triton passes over one of no rows.
    if (warmup.batch_size() > 0) check_warmup(checker, warmup);
  }
  for (const auto& output : config.output()) check_tensor(checker, "output", output);
  for (const auto& input : config.input()) {
    check_tensor(checker, "input", input);
    if (input.format() != inference::ModelInput::FORMAT_NONE && input.dims_size() != 3)
      checker.fault("input", "{} needs 3 dims for the format NHWC or NCHW", cite(input.name()));
  }
  if (config.response_cache().enable() &&
      (config.has_sequence_batching() || config.model_transaction_policy().decoupled()))
    checker.fault("response_cache", "response_cache cannot go with sequence_batching or a decoupled model");
  for (const auto& state : config.sequence_batching().state()) {
    if (!state.initial_state().empty() && state.initial_state(0).name().empty())
      checker.fault("sequence_batching", "the initial_state of {} needs a name", cite(state.input_name()));
  }
  for (const auto& control : config.model_metrics().metric_control()) {
    if (control.metric_identifier().family().empty() || control.histogram_options().buckets().empty())
      checker.fault("model_metrics", "a metric_control needs a family and buckets");
  }
  return std::move(checker.faults);
}

}  // namespace oipcheck::mocks
