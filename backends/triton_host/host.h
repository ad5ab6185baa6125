#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>

#include "backends/triton_host/guarded_buffer.h"
#include "backends/triton_host/handles.h"
#include "backends/triton_host/host_control.h"
#include "backends/triton_host/triton_api.h"

// The host is the part of oipcheck that stands in for Triton towards a backend library.
namespace oipcheck::backends {

class Metrics;

struct ErrorObject : HostObject {
  TRITONSERVER_Error_Code code = TRITONSERVER_ERROR_UNKNOWN;
  std::string text;

  Status status() const;
};

// Holds what all backends of the process share. Hold `mutex` for every member, except where one says
// otherwise.
class Host {
 public:
  std::mutex mutex;
  std::condition_variable on_call;
  Handles handles;
  HostSettings settings;
  std::vector<CallFault> faults;  // These have yet to strike, and `nth` counts down.
  std::string_view current_call;
  std::size_t open_backends = 0;
  Metrics* metrics = nullptr;   // These are the metrics of the engine that runs the backends.
  CudaStandIn* cuda = nullptr;  // It is null while backends have the real CUDA.

  void emit(const HostEvent& event) const;
  // Reports a breach, and returns the error that a client is to get for it.
  Status breach(std::string_view rule, const std::string& text) const;
  // Returns the error for the current call, if a fault strikes it.
  Status injected_fault();

  TRITONSERVER_Error* new_error(TRITONSERVER_Error_Code code, std::string text);
  TRITONSERVER_Error* new_error(const Status& status);  // Returns null for success.

  // Calls one of the backend's functions, and takes its error. Call it without the mutex.
  Status enter(std::string_view name, const std::function<TRITONSERVER_Error*()>& function);

  // Keeps a buffer that is no longer the backend's for a while, so that a write to it shows as this breach.
  void retire(GuardedBuffer buffer, std::string_view rule, std::string text);
  // Checks and frees the retired buffers. Ends the owner's handles, and reports those that have leaked.
  void audit(const void* owner);

 private:
  struct Retired {
    GuardedBuffer buffer;
    std::string_view rule;
    std::string text;
  };

  void free_oldest_retired();

  std::deque<Retired> retired_;
  std::size_t retired_bytes_ = 0;
};

Host& host();

}  // namespace oipcheck::backends
