#pragma once

#include "backends/triton_host/loaded_backend.h"

namespace oipcheck::backends {

// A LoadedModel is a backend's model from its ModelInitialize to its ModelFinalize. The model's instances
// share it. Call it without the host's mutex.
class LoadedModel {
 public:
  LoadedModel() = default;
  LoadedModel(const LoadedModel&) = delete;
  LoadedModel& operator=(const LoadedModel&) = delete;
  ~LoadedModel();

  // The backend may complete the spec.
  Status start(const LibrarySource& source, ModelSpec& spec, const ModelResources& resources);

  const LoadedBackend& backend() const { return *backend_; }
  ModelObject& object() const { return *object_; }

  // Calls ModelInitialize or ModelInstanceInitialize.
  Status initialize(const char* name, const HostObject& object) const;

  // Waits a while for the requests that the backend still holds, and reports those that are left.
  void await_releases();

  // Under the policy DEVICE_BLOCKING, a GPU's instances take turns. The result is held during a batch.
  std::unique_lock<std::mutex> take_turn(const InstanceObject& instance);

 private:
  Status adopt_config(const LibrarySource& source, ModelSpec& spec) const;

  std::shared_ptr<LoadedBackend> backend_;
  ModelObject* object_ = nullptr;
  std::array<std::mutex, kMaxGpus> gpu_turns_;
  bool has_awaited_releases_ = false;
};

}  // namespace oipcheck::backends
