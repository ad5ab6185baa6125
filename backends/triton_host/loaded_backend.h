#pragma once

#include "backends/runtimes/library_file.h"
#include "backends/triton_host/objects.h"

namespace oipcheck::backends {

// A LoadedBackend is a library from its Initialize to its Finalize. Call it without the host's mutex.
class LoadedBackend {
 public:
  // Models that name one library share it.
  static Result<std::shared_ptr<LoadedBackend>> open(const LibrarySource& source, const ModelSpec& spec,
                                                     const ModelResources& resources);

  LoadedBackend(void* library, BackendObject& object) : library_(library), object_(object) {}
  LoadedBackend(const LoadedBackend&) = delete;
  LoadedBackend& operator=(const LoadedBackend&) = delete;
  ~LoadedBackend();

  BackendObject& object() const { return object_; }

  // Calls a function if the backend has it. A handle's type makes no difference to the call.
  template <typename... Rest>
  Status call(const char* name, const HostObject& first, Rest... rest) const {
    const auto function = reinterpret_cast<TRITONSERVER_Error* (*)(void*, Rest...)>(find(name));
    if (function == nullptr) return {};
    return host().enter(name, [&] { return function(Handles::handle_of<void>(first), rest...); });
  }
  // Calls a finalizer, and reports its error as a breach.
  void finalize(const char* name, const HostObject& object) const;
  // Runs the CUDA work that is still queued. A GPU would have finished what a model queues as it loads long
  // before the first request, so that needs no wait.
  static void finish_cuda_work();

 private:
  void* find(const char* name) const;

  void* library_;
  BackendObject& object_;
  bool initialized_ = false;
};

inline constexpr const char* kExecuteFunction = "TRITONBACKEND_ModelInstanceExecute";

}  // namespace oipcheck::backends
