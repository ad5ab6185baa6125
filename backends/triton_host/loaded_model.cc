#include "backends/triton_host/loaded_model.h"

#include <filesystem>

#include "backends/codecs/grpc_parse.h"
#include "backends/codecs/proto_json.h"
#include "backends/models/model_config.h"
#include "backends/models/model_file.h"
#include "backends/triton_host/inner_requests.h"
#include "oip_model_config.pb.h"

namespace oipcheck::backends {
namespace {

std::string config_json_of(const ModelSpec& spec) {
  return to_json(*parse_grpc<inference::ModelConfig>(spec.config));
}

// As in Triton, the backend's choice holds where the configuration has no instance_group.
void apply_preferred_kind(const BackendObject& backend, ModelSpec& spec) {
  using Group = inference::ModelInstanceGroup;
  if (!parse_grpc<inference::ModelConfig>(spec.written_config)->instance_group().empty()) return;
  const bool prefers_the_cpu = backend.preferred_kind == TRITONSERVER_INSTANCEGROUPKIND_CPU;
  if (!prefers_the_cpu && backend.preferred_kind != TRITONSERVER_INSTANCEGROUPKIND_MODEL) return;
  auto config = *parse_grpc<inference::ModelConfig>(spec.config);
  config.mutable_instance_group(0)->set_kind(prefers_the_cpu ? Group::KIND_CPU : Group::KIND_MODEL);
  config.mutable_instance_group(0)->clear_gpus();
  spec.config = config.SerializeAsString();
}

}  // namespace

Status LoadedModel::start(const LibrarySource& source, ModelSpec& spec, const ModelResources& resources) {
  OIP_ASSIGN(backend_, LoadedBackend::open(source, spec, resources));
  BackendObject& backend = backend_->object();
  apply_preferred_kind(backend, spec);
  std::unique_lock lock(host().mutex);
  void* handle = nullptr;
  object_ = &host().handles.add(&handle,
                                ModelObject{{},
                                            backend,
                                            spec,
                                            std::filesystem::absolute(source.model_folder),
                                            config_json_of(spec),
                                            resources.thread},
                                &backend);
  lock.unlock();
  OIP_TRY(initialize("TRITONBACKEND_ModelInitialize", *object_));
  if (!object_->config_was_set) return {};
  return adopt_config(source, spec).within("the configuration that the backend has completed");
}

// Triton finalizes what has failed to initialize, too.
LoadedModel::~LoadedModel() {
  if (object_ == nullptr) return;
  backend_->finalize("TRITONBACKEND_ModelFinalize", *object_);
  const std::scoped_lock lock(host().mutex);
  end_inner_requests(*object_);
  host().audit(object_);
  host().handles.remove(*object_);
}

Status LoadedModel::initialize(const char* name, const HostObject& object) const {
  const Status status = backend_->call(name, object).within(name);
  LoadedBackend::finish_cuda_work();
  return status;
}

// Triton would wait for ever, and never finalize the model.
void LoadedModel::await_releases() {
  constexpr std::chrono::milliseconds kLongest = std::chrono::seconds(5);
  std::unique_lock lock(host().mutex);
  if (std::exchange(has_awaited_releases_, true)) return;
  if (!host().on_call.wait_for(lock, std::min(host().settings.patience, kLongest),
                               [&] { return object_->unreleased == 0; }))
    static_cast<void>(host().breach(
        "backend.released",
        fmt::format("at the end, {} had not been released", count_of(object_->unreleased, "request"))));
}

// Triton does not apply that policy to a model with sequences.
std::unique_lock<std::mutex> LoadedModel::take_turn(const InstanceObject& instance) {
  if (backend_->object().policy != TRITONBACKEND_EXECUTION_DEVICE_BLOCKING || object_->spec.sequence ||
      instance.kind != TRITONSERVER_INSTANCEGROUPKIND_GPU)
    return {};
  return std::unique_lock(gpu_turns_.at(instance.device % kMaxGpus));
}

Status LoadedModel::adopt_config(const LibrarySource& source, ModelSpec& spec) const {
  inference::ModelConfig update;
  OIP_TRY(from_json(object_->config_json, update, UnknownFields::kIgnore));
  auto config = *parse_grpc<inference::ModelConfig>(spec.written_config);
  OIP_TRY(apply_completion(update, config));
  CheckedConfig checked = check_model_config(config, {.read_file = source.read_file, .file = spec.file});
  if (!checked.faults.empty()) return invalid_argument("{}", checked.faults.front().message);
  checked.spec.memory = spec.memory;
  checked.spec.version = spec.version;
  if (!checked.spec.batching && checked.spec.batched()) checked.spec.batching = spec.batching;
  apply_preferred_kind(backend_->object(), checked.spec);
  const std::scoped_lock lock(host().mutex);
  spec = std::move(checked.spec);
  object_->spec = spec;
  object_->config_json = config_json_of(spec);
  return {};
}

}  // namespace oipcheck::backends
