// These are the objects that lie behind a backend's handles.
#pragma once

#include <future>

#include "backends/models/model.h"
#include "backends/models/model_spec.h"
#include "backends/tensor/messages.h"
#include "backends/triton_host/host.h"

namespace oipcheck::backends {

struct MessageObject : HostObject {
  std::string json;
  bool lent = false;  // A message that is lent stays the host's.
};

struct AttributesObject : HostObject {
  std::size_t size_bytes = 0;
  TRITONSERVER_MemoryType memory = TRITONSERVER_MEMORY_CPU;
  std::int64_t device = 0;
};

struct Allocation : HostObject {
  GuardedBuffer buffer;
  std::optional<Buffer> share_of_the_pool;
};

// A backend, its memory manager and its attributes have the same handle.
struct BackendObject : HostObject {
  std::string name;
  std::string folder;
  ModelResources resources;
  TRITONSERVER_Message* config = nullptr;
  TRITONBACKEND_ExecutionPolicy policy = TRITONBACKEND_EXECUTION_BLOCKING;
  void* state = nullptr;
  std::map<void*, Allocation*> allocations;
  std::optional<TRITONSERVER_InstanceGroupKind> preferred_kind;
};

struct HostedCall;

// This thread calls a backend back for one of its requests to another model.
struct InnerThread {
  std::stop_source cancellation;
  std::future<void> ending;
};

struct ModelObject : HostObject {
  BackendObject& backend;
  ModelSpec spec;
  std::string folder;
  std::string config_json;
  std::shared_ptr<InstanceThread> thread;  // This is the first instance's thread in the engine.
  bool config_was_set = false;
  void* state = nullptr;
  std::size_t outputs_sent = 0;
  std::size_t unreleased = 0;
  std::map<std::uint64_t, std::shared_ptr<HostedCall>>
      rescheduled;  // The key is the request's serial number.
  std::size_t running_batches = 0;
  std::size_t open_inner_requests = 0;
  std::vector<InnerThread> inner_threads;
  // A backend does not say for which of its requests it calls another model.
  bool has_used_made_up_outputs = false;
  std::shared_ptr<void> clock_hold;

  // Simulated time stands still while the backend works. While it waits for another model, that may need
  // time.
  void update_clock_hold() {
    if (running_batches == 0) has_used_made_up_outputs = false;
    if (running_batches == 0 || open_inner_requests > 0) {
      clock_hold.reset();
    } else if (!clock_hold) {
      clock_hold = thread->hold_clock();
    }
  }
};

struct InstanceObject : HostObject {
  ModelObject& model;
  std::string name;
  TRITONSERVER_InstanceGroupKind kind = TRITONSERVER_INSTANCEGROUPKIND_CPU;
  std::int32_t device = 0;
  std::vector<std::string> profiles;
  std::vector<std::int64_t> secondary_devices;
  TRITONSERVER_Message* host_policy = nullptr;
  void* state = nullptr;
};

// One request, from its batch until the last handle to it is gone.
struct HostedCall {
  ModelObject& model;
  ModelRequest request;  // Its inputs and functions are of use only while the call is open.
  std::string label;     // This is a text such as "request 2 of 3".
  bool open = true;      // The engine has not had the final response.
  bool released = false;
  bool rescheduled = false;  // It is to come again, and the backend may answer it meanwhile.
  std::vector<Result<ModelResponse>> early_responses;
  bool finished = false;  // The backend has sent the final flag.
  std::size_t responses = 0;
  Result<ModelResponse> last = ModelResponse();
  std::vector<Result<PlacedTensor>> updated_states;  // The latest comes first.
  std::weak_ptr<void> voice;
};

// A handle through which a request can still be answered.
struct Voice : HostObject {
  std::shared_ptr<HostedCall> call;
  std::shared_ptr<void> voice;
};

struct InputObject : HostObject {
  Tensor tensor;
  std::vector<GuardedBuffer> buffers;
};

struct RequestObject : Voice {
  std::vector<InputObject*> inputs;
  std::vector<std::string> outputs;
};

struct FactoryObject : Voice {};

// An output or a state.
struct ProducedObject : HostObject {
  std::shared_ptr<HostedCall> call;
  BufferRole role = BufferRole::kOutput;
  Tensor tensor;  // Its bytes are in `buffer`.
  std::optional<GuardedBuffer> buffer;
};

struct ResponseObject : Voice {
  Parameters parameters;
  std::vector<ProducedObject*> outputs;
};

}  // namespace oipcheck::backends
