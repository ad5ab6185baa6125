// An inner request is one that a backend sends to another model. Hold the host's mutex to call these
// functions. They let go of it while they call the engine or the backend.
#pragma once

#include <stop_token>

#include "backends/triton_host/objects.h"

namespace oipcheck::backends {

// The backend's own functions provide the memory of a response's outputs.
struct Allocator {
  TRITONSERVER_ResponseAllocator* self = nullptr;
  TRITONSERVER_ResponseAllocatorAllocFn_t allocate = nullptr;
  TRITONSERVER_ResponseAllocatorReleaseFn_t release = nullptr;
  TRITONSERVER_ResponseAllocatorStartFn_t start = nullptr;
};

struct AllocatorObject : HostObject {
  Allocator allocator;
};

struct ResponseReceiver {
  Allocator allocator;
  void* allocator_data = nullptr;
  TRITONSERVER_InferenceResponseCompleteFn_t on_response = nullptr;
  void* data = nullptr;
};

struct InnerRequestObject : HostObject {
  ModelObject& sender;
  std::string model;
  std::string version;
  std::string id;
  Parameters parameters;
  std::vector<InputView> inputs;  // Their buffers are the backend's.
  std::vector<std::string> outputs;
  TRITONSERVER_InferenceRequestReleaseFn_t on_release = nullptr;
  void* release_data = nullptr;
  ResponseReceiver receiver;
  std::stop_source cancellation;
};

struct InnerOutput {
  std::string name;
  DataType datatype = DataType::kFp32;
  Shape shape;
  View buffer;
  void* buffer_data = nullptr;
};

struct InnerResponseObject : HostObject {
  Allocator allocator;
  Status status;
  std::vector<InnerOutput> outputs;
};

// Under a fixture, this may load the model.
Result<std::shared_ptr<const ModelSpec>> find_other_model(const ModelObject& asker, const std::string& model,
                                                          const std::string& version);

Status send_inner_request(InnerRequestObject& request);

void cancel_inner_request(const InnerRequestObject& request);

// Cancels the requests that a model has left open, and waits for their last callbacks.
void end_inner_requests(ModelObject& sender);

// Gives the outputs' buffers back to their allocator.
void delete_inner_response(InnerResponseObject& response);

}  // namespace oipcheck::backends
