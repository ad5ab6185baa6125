#include "backends/triton_host/hosted_model.h"

#include <filesystem>

#include "backends/codecs/grpc_parse.h"
#include "backends/codecs/proto_json.h"
#include "backends/models/model_config.h"
#include "backends/models/model_file.h"
#include "backends/triton_host/calls.h"
#include "backends/triton_host/loaded_backend.h"
#include "oip_model_config.pb.h"

namespace oipcheck::backends {
namespace {

InstanceObject& add_instance(ModelObject& model) {
  using Group = inference::ModelInstanceGroup;
  const Group group = parse_grpc<inference::ModelConfig>(model.spec.config)->instance_group(0);
  const bool on_gpu = group.kind() == Group::KIND_GPU;
  const int device = group.gpus().empty() ? 0 : group.gpus(0);
  auto kind = TRITONSERVER_INSTANCEGROUPKIND_CPU;
  if (on_gpu) kind = TRITONSERVER_INSTANCEGROUPKIND_GPU;
  if (group.kind() == Group::KIND_MODEL) kind = TRITONSERVER_INSTANCEGROUPKIND_MODEL;
  const std::scoped_lock lock(host().mutex);
  void* handle = nullptr;
  InstanceObject& instance =
      host().handles.add(&handle, InstanceObject{{}, model, group.name() + "_0", kind, device}, &model);
  const std::string policy = on_gpu ? fmt::format("gpu_{}", device) : "cpu";
  host().handles.add(&instance.host_policy, MessageObject{{}, fmt::format(R"({{"{}":{{}}}})", policy), true},
                     &instance);
  return instance;
}

// One instance of one model of a backend.
class HostedModel final : public Model {
 public:
  HostedModel(const LibrarySource& source, ModelResources resources)
      : source_(source), resources_(std::move(resources)) {}

  ~HostedModel() override {
    if (model_ == nullptr) return;
    await_releases();
    // Triton finalizes what has failed to initialize, too.
    if (instance_ != nullptr) backend_->finalize("TRITONBACKEND_ModelInstanceFinalize", *instance_);
    backend_->finalize("TRITONBACKEND_ModelFinalize", *model_);
    const std::scoped_lock lock(host().mutex);
    host().audit(model_);
    host().handles.remove(*model_);
  }

  Status start(ModelSpec& spec) override {
    OIP_ASSIGN(backend_, LoadedBackend::open(source_, spec, resources_));
    model_ = &add_model(spec);
    OIP_TRY(initialize("TRITONBACKEND_ModelInitialize", *model_));
    if (model_->config_was_set)
      OIP_TRY(adopt_config(spec).within("the configuration that the backend has completed"));
    instance_ = &add_instance(*model_);
    return initialize("TRITONBACKEND_ModelInstanceInitialize", *instance_);
  }

  void execute(std::vector<ModelRequest> batch) override {
    std::vector<std::shared_ptr<HostedCall>> calls;
    std::vector<TRITONBACKEND_Request*> handles;
    std::unique_lock lock(host().mutex);
    for (std::size_t i = 0; i < batch.size(); ++i) {
      const auto call = std::make_shared<HostedCall>(*model_, std::move(batch[i]),
                                                     fmt::format("request {} of {}", i + 1, batch.size()));
      if (const auto handle = open_request(call); handle.ok()) {
        calls.push_back(call);
        handles.push_back(*handle);
      } else {
        call->request.respond(handle.status(), true);
      }
    }
    if (calls.empty()) return;
    lock.unlock();
    std::vector<TRITONBACKEND_Request*> lent = handles;  // The backend may write to it.
    const Status status =
        backend_->call(kExecuteFunction, *instance_, lent.data(), static_cast<std::uint32_t>(lent.size()));
    lock.lock();
    auto deadline = std::chrono::steady_clock::now() + host().settings.patience;
    for (std::size_t i = 0; i < calls.size(); ++i) {
      if (!status.ok()) reclaim_request(*calls[i], handles[i], status);
      close_call(*calls[i], lock, deadline);
    }
  }

 private:
  // Triton would wait for ever, and never finalize the model.
  void await_releases() const {
    constexpr std::chrono::milliseconds kLongest = std::chrono::seconds(5);
    std::unique_lock lock(host().mutex);
    if (!host().on_call.wait_for(lock, std::min(host().settings.patience, kLongest),
                                 [&] { return model_->unreleased == 0; }))
      static_cast<void>(host().breach(
          "backend.released",
          fmt::format("at the end, {} had not been released", count_of(model_->unreleased, "request"))));
  }

  Status initialize(const char* name, const HostObject& object) const {
    return backend_->call(name, object).within(name);
  }

  ModelObject& add_model(const ModelSpec& spec) const {
    const std::string json = to_json(*parse_grpc<inference::ModelConfig>(spec.config));
    const std::scoped_lock lock(host().mutex);
    void* handle = nullptr;
    return host().handles.add(
        &handle,
        ModelObject{{}, backend_->object(), spec, std::filesystem::absolute(source_.model_folder), json},
        &backend_->object());
  }

  Status adopt_config(ModelSpec& spec) const {
    inference::ModelConfig update;
    OIP_TRY(from_json(model_->config_json, update, UnknownFields::kIgnore));
    auto config = *parse_grpc<inference::ModelConfig>(spec.written_config);
    OIP_TRY(apply_completion(update, config));
    CheckedConfig checked = check_model_config(config, {.read_file = source_.read_file, .file = spec.file});
    if (!checked.faults.empty()) return invalid_argument("{}", checked.faults.front().message);
    checked.spec.memory = spec.memory;
    checked.spec.version = spec.version;
    if (!checked.spec.batching && checked.spec.batched()) checked.spec.batching = spec.batching;
    const std::scoped_lock lock(host().mutex);
    spec = std::move(checked.spec);
    model_->spec = spec;
    model_->config_json = to_json(*parse_grpc<inference::ModelConfig>(spec.config));
    return {};
  }

  const LibrarySource& source_;
  ModelResources resources_;
  std::shared_ptr<LoadedBackend> backend_;
  ModelObject* model_ = nullptr;
  InstanceObject* instance_ = nullptr;
};

}  // namespace

std::unique_ptr<Model> make_hosted_model(const LibrarySource& source, ModelResources resources) {
  return std::make_unique<HostedModel>(source, std::move(resources));
}

}  // namespace oipcheck::backends
