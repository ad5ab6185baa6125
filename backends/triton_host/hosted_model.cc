#include "backends/triton_host/hosted_model.h"

#include "backends/codecs/grpc_parse.h"
#include "backends/system/start_thread.h"
#include "backends/triton_host/calls.h"
#include "backends/triton_host/loaded_model.h"
#include "oip_model_config.pb.h"

namespace oipcheck::backends {
namespace {

using InstanceGroup = inference::ModelInstanceGroup;

InstanceObject& add_instance(ModelObject& model, const InstanceSpec& own) {
  const InstanceGroup group =
      parse_grpc<inference::ModelConfig>(model.spec.config)->instance_group(own.group);
  InstanceObject made{{}, model, fmt::format("{}_{}", group.name(), own.place_in_group)};
  if (group.kind() == InstanceGroup::KIND_GPU) made.kind = TRITONSERVER_INSTANCEGROUPKIND_GPU;
  if (group.kind() == InstanceGroup::KIND_MODEL) made.kind = TRITONSERVER_INSTANCEGROUPKIND_MODEL;
  made.device = own.gpu;
  made.profiles.assign(group.profile().begin(), group.profile().end());
  for (const auto& secondary : group.secondary_devices())
    made.secondary_devices.push_back(secondary.device_id());
  const std::string policy = group.kind() == InstanceGroup::KIND_GPU ? fmt::format("gpu_{}", own.gpu) : "cpu";
  const std::scoped_lock lock(host().mutex);
  void* handle = nullptr;
  InstanceObject& instance = host().handles.add(&handle, std::move(made), &model);
  host().handles.add(&instance.host_policy, MessageObject{{}, fmt::format(R"({{"{}":{{}}}})", policy), true},
                     &instance);
  return instance;
}

// This is one instance of a backend's model. As in Triton, it runs its batches on a thread of its own. There
// the backend may wait for another model without stopping the engine.
class HostedModel final : public Model {
 public:
  HostedModel(const LibrarySource& source, ModelResources resources)
      : source_(source), resources_(std::move(resources)) {}

  ~HostedModel() override {
    std::unique_lock lock(host().mutex);
    is_ending_ = true;
    on_batch_.notify_one();
    lock.unlock();
    if (thread_.joinable()) thread_.join();
    if (instance_ == nullptr) return;
    model_->await_releases();
    model_->backend().finalize("TRITONBACKEND_ModelInstanceFinalize", *instance_);
  }

  Status start(ModelSpec& spec) override {
    model_ = std::static_pointer_cast<LoadedModel>(resources_.shared_by_instances->lock());
    if (!model_) {
      *resources_.shared_by_instances = model_ = std::make_shared<LoadedModel>();
      OIP_TRY(model_->start(source_, spec, resources_));
    }
    const InstanceSpec& own = spec.instances.at(resources_.instance);
    if (own.gpu < 0 || own.gpu >= resources_.device.gpu_count())
      return invalid_argument("its instance_group names GPU {}, but the device has {}", own.gpu,
                              count_of(resources_.device.gpu_count(), "GPU"));
    instance_ = &add_instance(model_->object(), own);
    OIP_TRY(model_->initialize("TRITONBACKEND_ModelInstanceInitialize", *instance_));
    OIP_ASSIGN(thread_, start_thread([this] { work(); }));
    return {};
  }

  void execute(std::vector<ModelRequest> batch) override {
    const std::scoped_lock lock(host().mutex);
    batches_.push_back(std::move(batch));
    ++model_->object().running_batches;
    model_->object().update_clock_hold();
    on_batch_.notify_one();
  }

 private:
  void work() {
    std::unique_lock lock(host().mutex);
    if (host().cuda != nullptr) host().cuda->expect_gpu(instance_->device);
    while (true) {
      on_batch_.wait(lock, [this] { return is_ending_ || !batches_.empty(); });
      if (batches_.empty()) return;
      std::vector<ModelRequest> batch = std::move(batches_.front());
      batches_.pop_front();
      run(std::move(batch), lock);
      --model_->object().running_batches;
      model_->object().update_clock_hold();
    }
  }

  void run(std::vector<ModelRequest> batch, std::unique_lock<std::mutex>& lock) {
    std::vector<std::shared_ptr<HostedCall>> calls;
    std::vector<TRITONBACKEND_Request*> handles;
    for (std::size_t i = 0; i < batch.size(); ++i) {
      const auto call = call_for(model_->object(), std::move(batch[i]),
                                 fmt::format("request {} of {}", i + 1, batch.size()));
      if (!call) continue;
      if (const auto handle = open_request(call); handle.ok()) {
        calls.push_back(call);
        handles.push_back(*handle);
      } else {
        call->open = false;
        call->request.respond(handle.status(), true);
      }
    }
    if (calls.empty()) return;
    lock.unlock();
    std::vector<TRITONBACKEND_Request*> lent = handles;  // The backend may write to it.
    std::unique_lock turn = model_->take_turn(*instance_);
    const Status status = model_->backend().call(kExecuteFunction, *instance_, lent.data(),
                                                 static_cast<std::uint32_t>(lent.size()));
    turn = {};
    lock.lock();
    auto deadline = std::chrono::steady_clock::now() + host().settings.patience;
    for (std::size_t i = 0; i < calls.size(); ++i) {
      if (!status.ok()) reclaim_request(*calls[i], handles[i], status);
      close_call(calls[i], lock, deadline);
    }
  }

  const LibrarySource& source_;
  ModelResources resources_;
  std::shared_ptr<LoadedModel> model_;
  InstanceObject* instance_ = nullptr;

  // The host's mutex guards these.
  std::deque<std::vector<ModelRequest>> batches_;
  bool is_ending_ = false;
  std::condition_variable on_batch_;
  std::thread thread_;
};

}  // namespace

std::unique_ptr<Model> make_hosted_model(const LibrarySource& source, ModelResources resources) {
  return std::make_unique<HostedModel>(source, std::move(resources));
}

std::optional<ModelSpec> moved_to_gpu(ModelSpec spec, int gpu) {
  auto written = *parse_grpc<inference::ModelConfig>(spec.written_config);
  auto shown = *parse_grpc<inference::ModelConfig>(spec.config);
  const auto names_a_gpu = [](const InstanceGroup& group) { return !group.gpus().empty(); };
  if (std::ranges::any_of(written.instance_group(), names_a_gpu) ||
      std::ranges::none_of(shown.instance_group(), names_a_gpu))
    return std::nullopt;
  for (InstanceSpec& instance : spec.instances) {
    InstanceGroup& group = *shown.mutable_instance_group(instance.group);
    if (names_a_gpu(group)) group.set_gpus(0, instance.gpu = gpu);
  }
  *written.mutable_instance_group() = shown.instance_group();
  spec.written_config = written.SerializeAsString();
  spec.config = shown.SerializeAsString();
  return spec;
}

}  // namespace oipcheck::backends
