#include "backends/triton_host/api_table.h"
#include "backends/triton_host/cuda_watch.h"

namespace oipcheck::backends {
namespace {

Status allocate_for(BackendObject& backend, void** buffer, Location location, std::size_t size) {
  OIP_TRY(host().injected_fault());
  const bool pooled = location == kPinned && size > 0;
  std::optional<Buffer> share = pooled ? backend.resources.pool.acquire(size) : std::nullopt;
  if (pooled && !share) return unavailable("the pinned pool has no room for {}", count_of(size, "byte"));
  Device& device = backend.resources.device;
  OIP_ASSIGN(GuardedBuffer block,
             GuardedBuffer::make(device, std::bind_front(&Device::allocate, &device, location), size,
                                 host().settings.poison_round));
  block.lend(host().cuda, "a block from TRITONBACKEND_MemoryManagerAllocate");
  *buffer = block.view().data;
  void* handle = nullptr;
  backend.allocations[*buffer] = &add_to_give_back(
      &handle, Allocation{{}, std::move(block), std::move(share)},
      fmt::format("a block of {} in {} memory", count_of(size, "byte"), name_of(location)), &backend);
  return {};
}

Status free_for(BackendObject& backend, void* buffer, Location location) {
  if (buffer == nullptr) return {};
  const auto found = backend.allocations.find(buffer);
  if (found == backend.allocations.end() || found->second->buffer.view().location != location)
    return host().breach(
        "backend.live-handles",
        "TRITONBACKEND_MemoryManagerFree was given a block that it had freed, or that is not in that memory");
  Allocation& block = *found->second;
  const auto kept = host().handles.remove(block);
  backend.allocations.erase(found);
  static_cast<void>(end_loan(block.buffer, CudaMisuse::kFreedInUse, "was freed"));
  OIP_ASSIGN(const GuardedBuffer::Reading reading, block.buffer.read());
  if (reading.overrun)
    static_cast<void>(host().breach(
        "backend.buffer-bounds", fmt::format("a write went {} of {}", *reading.overrun, block.description)));
  host().retire(std::move(block.buffer), "backend.live-handles",
                block.description + " was written after it was freed");
  return {};
}

Status check_config_version(std::uint32_t version) {
  if (version == 1) return {};
  return unimplemented("version {} of the model configuration is not offered, only 1", version);
}

ApiTable backend_functions() {
  return {
      OIP_API(TRITONBACKEND_ApiVersion,
              [](std::uint32_t* major, std::uint32_t* minor) {
                *major = TRITONBACKEND_API_VERSION_MAJOR;
                *minor = TRITONBACKEND_API_VERSION_MINOR;
              }),
      OIP_API(TRITONBACKEND_BackendName,
              [](BackendObject& backend, const char** name) { *name = backend.name.c_str(); }),
      OIP_API(TRITONBACKEND_BackendConfig,
              [](BackendObject& backend, TRITONSERVER_Message** config) { *config = backend.config; }),
      OIP_API(TRITONBACKEND_BackendArtifacts,
              [](BackendObject& backend, TRITONBACKEND_ArtifactType* type, const char** folder) {
                *type = TRITONBACKEND_ARTIFACT_FILESYSTEM;
                *folder = backend.folder.c_str();
              }),
      OIP_API(
          TRITONBACKEND_BackendExecutionPolicy,
          [](BackendObject& backend, TRITONBACKEND_ExecutionPolicy* policy) { *policy = backend.policy; }),
      OIP_API(TRITONBACKEND_BackendSetExecutionPolicy,
              [](BackendObject& backend, TRITONBACKEND_ExecutionPolicy policy) { backend.policy = policy; }),
      OIP_API(TRITONBACKEND_BackendState,
              [](BackendObject& backend, void** state) { *state = backend.state; }),
      OIP_API(TRITONBACKEND_BackendSetState,
              [](BackendObject& backend, void* state) { backend.state = state; }),
      OIP_API(TRITONBACKEND_BackendAttributeAddPreferredInstanceGroup,
              [](BackendObject& backend, TRITONSERVER_InstanceGroupKind kind, auto...) {
                if (!backend.preferred_kind) backend.preferred_kind = kind;
              }),
      OIP_API(TRITONBACKEND_BackendAttributeSetParallelModelInstanceLoading, [](BackendObject&, bool) {}),
      OIP_API(TRITONBACKEND_BackendMemoryManager,
              [](BackendObject& backend, TRITONBACKEND_MemoryManager** manager) {
                *manager = Handles::handle_of<TRITONBACKEND_MemoryManager>(backend);
              }),
      OIP_API(
          TRITONBACKEND_MemoryManagerAllocate,
          [](BackendObject& backend, void** buffer, TRITONSERVER_MemoryType type, std::int64_t device,
             std::uint64_t size) { return allocate_for(backend, buffer, location_in(type, device), size); }),
      OIP_API(TRITONBACKEND_MemoryManagerFree,
              [](BackendObject& backend, void* buffer, TRITONSERVER_MemoryType type, std::int64_t device) {
                return free_for(backend, buffer, location_in(type, device));
              }),
  };
}

ApiTable instance_functions() {
  return {
      OIP_API(TRITONBACKEND_ModelInstanceName,
              [](InstanceObject& instance, const char** name) { *name = instance.name.c_str(); }),
      OIP_API(TRITONBACKEND_ModelInstanceKind,
              [](InstanceObject& instance, TRITONSERVER_InstanceGroupKind* kind) { *kind = instance.kind; }),
      OIP_API(TRITONBACKEND_ModelInstanceDeviceId,
              [](InstanceObject& instance, std::int32_t* device) { *device = instance.device; }),
      OIP_API(
          TRITONBACKEND_ModelInstanceHostPolicy,
          [](InstanceObject& instance, TRITONSERVER_Message** policy) { *policy = instance.host_policy; }),
      OIP_API(TRITONBACKEND_ModelInstanceIsPassive, [](InstanceObject&, bool* passive) { *passive = false; }),
      OIP_API(TRITONBACKEND_ModelInstanceModel,
              [](InstanceObject& instance, TRITONBACKEND_Model** model) {
                *model = Handles::handle_of<TRITONBACKEND_Model>(instance.model);
              }),
      OIP_API(TRITONBACKEND_ModelInstanceState,
              [](InstanceObject& instance, void** state) { *state = instance.state; }),
      OIP_API(TRITONBACKEND_ModelInstanceSetState,
              [](InstanceObject& instance, void* state) { instance.state = state; }),
      OIP_API(TRITONBACKEND_ModelInstanceProfileCount,
              [](InstanceObject& instance, std::uint32_t* count) {
                *count = static_cast<std::uint32_t>(instance.profiles.size());
              }),
      OIP_API(TRITONBACKEND_ModelInstanceProfileName,
              [](InstanceObject& instance, std::uint32_t index, const char** name) {
                OIP_TRY(check_index("profile", index, instance.profiles.size()));
                *name = instance.profiles[index].c_str();
                return Status();
              }),
      OIP_API(TRITONBACKEND_ModelInstanceSecondaryDeviceCount,
              [](InstanceObject& instance, std::uint32_t* count) {
                *count = static_cast<std::uint32_t>(instance.secondary_devices.size());
              }),
      OIP_API(TRITONBACKEND_ModelInstanceSecondaryDeviceProperties,
              [](InstanceObject& instance, std::uint32_t index, const char** kind, std::int64_t* device) {
                OIP_TRY(check_index("secondary device", index, instance.secondary_devices.size()));
                *kind = "KIND_NVDLA";  // The configuration knows no other.
                *device = instance.secondary_devices[index];
                return Status();
              }),
  };
}

}  // namespace

ApiTable model_functions() {
  ApiTable table{
      OIP_API(TRITONBACKEND_ModelName,
              [](ModelObject& model, const char** name) { *name = model.spec.name.c_str(); }),
      OIP_API(TRITONBACKEND_ModelVersion,
              [](ModelObject& model, std::uint64_t* version) { *version = std::stoull(model.spec.version); }),
      OIP_API(TRITONBACKEND_ModelRepository,
              [](ModelObject& model, TRITONBACKEND_ArtifactType* type, const char** folder) {
                *type = TRITONBACKEND_ARTIFACT_FILESYSTEM;
                *folder = model.folder.c_str();
              }),
      OIP_API(TRITONBACKEND_ModelConfig,
              [](ModelObject& model, std::uint32_t version, TRITONSERVER_Message** config) {
                OIP_TRY(check_config_version(version));
                add_to_give_back(config, MessageObject{{}, model.config_json}, "a message");
                return Status();
              }),
      OIP_API(TRITONBACKEND_ModelAutoCompleteConfig, [](ModelObject&, bool* wanted) { *wanted = true; }),
      OIP_API(TRITONBACKEND_ModelSetConfig,
              [](ModelObject& model, std::uint32_t version, MessageObject& config) {
                OIP_TRY(check_config_version(version));
                model.config_json = config.json;
                model.config_was_set = true;
                return Status();
              }),
      OIP_API(TRITONBACKEND_ModelServer,
              [](ModelObject& model, TRITONSERVER_Server** server) {
                *server = Handles::handle_of<TRITONSERVER_Server>(model);
              }),
      OIP_API(TRITONBACKEND_ModelBackend,
              [](ModelObject& model, TRITONBACKEND_Backend** backend) {
                *backend = Handles::handle_of<TRITONBACKEND_Backend>(model.backend);
              }),
      OIP_API(TRITONBACKEND_ModelState, [](ModelObject& model, void** state) { *state = model.state; }),
      OIP_API(TRITONBACKEND_ModelSetState, [](ModelObject& model, void* state) { model.state = state; }),
      OIP_API(TRITONBACKEND_ModelReportMemoryUsage, [](ModelObject&, auto...) {}),
  };
  for (const auto part : {backend_functions, instance_functions}) table.merge(part());
  return table;
}

}  // namespace oipcheck::backends
