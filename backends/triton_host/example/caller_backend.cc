// Uses the parts of the API that reach beyond one request: other models, metrics, several instances and
// rescheduling. The model's name chooses which; caller.yaml has the cases.
#include <cstring>
#include <functional>
#include <future>
#include <string>

#include "backends/triton_host/triton_api.h"

#define RETURN_IF_ERROR(call) \
  if (TRITONSERVER_Error* const failure = (call)) return failure

// NOLINTBEGIN(readability-identifier-naming)
namespace {

constexpr uint32_t kFinal = TRITONSERVER_RESPONSE_COMPLETE_FINAL;
constexpr int64_t kOne[] = {1};

TRITONSERVER_MetricFamily* family = nullptr;
TRITONSERVER_Metric* requests_seen = nullptr;

int8_t value_of(TRITONBACKEND_Request* request, const char* name = "X") {
  TRITONBACKEND_Input* input = nullptr;
  const void* bytes = nullptr;
  TRITONSERVER_BufferAttributes* attributes = nullptr;
  TRITONBACKEND_RequestInput(request, name, &input);
  TRITONBACKEND_InputBufferAttributes(input, 0, &bytes, &attributes);
  return bytes == nullptr ? int8_t{-1} : *static_cast<const int8_t*>(bytes);
}

void put(TRITONBACKEND_Response* response, int value) {
  TRITONBACKEND_Output* output = nullptr;
  void* buffer = nullptr;
  TRITONSERVER_MemoryType type = TRITONSERVER_MEMORY_CPU;
  int64_t device = 0;
  TRITONBACKEND_ResponseOutput(response, &output, "Y", TRITONSERVER_TYPE_INT8, kOne, 1);
  TRITONBACKEND_OutputBuffer(output, &buffer, 1, &type, &device);
  std::memset(buffer, value, 1);
}

// The one byte of the other model's output goes to `data`.
TRITONSERVER_Error* lend_byte(TRITONSERVER_ResponseAllocator* /*allocator*/, const char* /*name*/,
                              size_t /*size*/, TRITONSERVER_MemoryType /*preferred*/,
                              int64_t /*preferred_device*/, void* data, void** buffer, void** /*buffer_data*/,
                              TRITONSERVER_MemoryType* type, int64_t* device) {
  *buffer = data;
  *type = TRITONSERVER_MEMORY_CPU;
  *device = 0;
  return nullptr;
}

struct Waiter {
  std::function<void()> in_the_callback;
  std::promise<TRITONSERVER_InferenceResponse*> answered;

  static void on_response(TRITONSERVER_InferenceResponse* response, uint32_t /*flags*/, void* data) {
    auto* const waiter = static_cast<Waiter*>(data);
    if (waiter->in_the_callback) waiter->in_the_callback();
    waiter->answered.set_value(response);
  }
};

// Sends a value to a model, waits, and replaces the value with the answer.
TRITONSERVER_Error* ask(TRITONSERVER_Server* server, const char* model,
                        TRITONSERVER_ResponseAllocator* allocator, int8_t& value,
                        std::function<void()> in_the_callback = {}) {
  const int8_t sent = value;
  Waiter waiter{std::move(in_the_callback), {}};
  TRITONSERVER_InferenceRequest* request = nullptr;
  RETURN_IF_ERROR(TRITONSERVER_InferenceRequestNew(&request, server, model, -1));
  TRITONSERVER_InferenceRequestAddInput(request, "X", TRITONSERVER_TYPE_INT8, kOne, 1);
  TRITONSERVER_InferenceRequestAppendInputData(request, "X", &sent, 1, TRITONSERVER_MEMORY_CPU, 0);
  TRITONSERVER_InferenceRequestSetReleaseCallback(
      request,
      [](TRITONSERVER_InferenceRequest* own, uint32_t, void*) { TRITONSERVER_InferenceRequestDelete(own); },
      nullptr);
  TRITONSERVER_InferenceRequestSetResponseCallback(request, allocator, &value, Waiter::on_response, &waiter);
  RETURN_IF_ERROR(TRITONSERVER_ServerInferAsync(server, request, nullptr));
  TRITONSERVER_InferenceResponse* const response = waiter.answered.get_future().get();
  TRITONSERVER_Error* const error = TRITONSERVER_InferenceResponseError(response);
  TRITONSERVER_InferenceResponseDelete(response);
  return error;
}

// Adds 100 to what the model "inner" makes of X. If X is 5, the callback first has "second" work on that too.
TRITONSERVER_Error* call_inner(TRITONBACKEND_Model* model, int8_t value, TRITONBACKEND_Response* response) {
  TRITONSERVER_Server* server = nullptr;
  TRITONSERVER_ResponseAllocator* allocator = nullptr;
  TRITONBACKEND_ModelServer(model, &server);
  TRITONSERVER_ResponseAllocatorNew(
      &allocator, lend_byte, [](auto...) -> TRITONSERVER_Error* { return nullptr; }, nullptr);
  std::function<void()> ask_again;
  if (value == 5) ask_again = [&] { TRITONSERVER_ErrorDelete(ask(server, "second", allocator, value)); };
  TRITONSERVER_Error* const error = ask(server, "inner", allocator, value, ask_again);
  TRITONSERVER_ResponseAllocatorDelete(allocator);
  if (error == nullptr) put(response, value + 100);
  return error;
}

// Sends 1, 2 and so on up to X, one in each batch. The count is the sequence's state.
void iterate(TRITONBACKEND_Request* request, TRITONBACKEND_Response* response) {
  const int iterations = value_of(request, "BEFORE") + 1;
  const bool is_last = iterations >= value_of(request);
  TRITONBACKEND_State* state = nullptr;
  void* buffer = nullptr;
  TRITONSERVER_MemoryType type = TRITONSERVER_MEMORY_CPU;
  int64_t device = 0;
  TRITONBACKEND_StateNew(&state, request, "AFTER", TRITONSERVER_TYPE_INT8, kOne, 1);
  TRITONBACKEND_StateBuffer(state, &buffer, 1, &type, &device);
  std::memset(buffer, iterations, 1);
  TRITONBACKEND_StateUpdate(state);
  put(response, iterations);
  TRITONBACKEND_ResponseSend(response, is_last ? kFinal : 0, nullptr);
  TRITONBACKEND_RequestRelease(
      request, is_last ? TRITONSERVER_REQUEST_RELEASE_ALL : TRITONSERVER_REQUEST_RELEASE_RESCHEDULE);
}

// Returns only once another instance has come here too.
void meet() {
  static std::mutex mutex;
  static std::condition_variable on_arrival;
  static int arrivals = 0;
  std::unique_lock lock(mutex);
  const int whole_pair = (arrivals++ | 1) + 1;
  on_arrival.notify_all();
  on_arrival.wait(lock, [&] { return arrivals >= whole_pair; });
}

}  // namespace

extern "C" TRITONSERVER_Error* TRITONBACKEND_Initialize(TRITONBACKEND_Backend* /*backend*/) {
  RETURN_IF_ERROR(
      TRITONSERVER_MetricFamilyNew(&family, TRITONSERVER_METRIC_KIND_COUNTER, "caller_requests", "Requests"));
  TRITONSERVER_Parameter* const label =
      TRITONSERVER_ParameterNew("backend", TRITONSERVER_PARAMETER_STRING, "caller");
  const TRITONSERVER_Parameter* labels[] = {label};
  TRITONSERVER_Error* const error = TRITONSERVER_MetricNew(&requests_seen, family, labels, 1);
  TRITONSERVER_ParameterDelete(label);
  return error;
}

extern "C" TRITONSERVER_Error* TRITONBACKEND_Finalize(TRITONBACKEND_Backend* /*backend*/) {
  RETURN_IF_ERROR(TRITONSERVER_MetricDelete(requests_seen));
  return TRITONSERVER_MetricFamilyDelete(family);
}

extern "C" TRITONSERVER_Error* TRITONBACKEND_ModelInstanceExecute(TRITONBACKEND_ModelInstance* instance,
                                                                  TRITONBACKEND_Request** requests,
                                                                  uint32_t request_count) {
  TRITONBACKEND_Model* model = nullptr;
  const char* model_name = nullptr;
  TRITONBACKEND_ModelInstanceModel(instance, &model);
  TRITONBACKEND_ModelName(model, &model_name);
  const std::string name = model_name;
  for (uint32_t i = 0; i < request_count; ++i) {
    TRITONSERVER_MetricIncrement(requests_seen, 1);
    TRITONBACKEND_Response* response = nullptr;
    TRITONBACKEND_ResponseNew(&response, requests[i]);
    if (name == "iterating") {
      iterate(requests[i], response);
      continue;
    }
    const int8_t value = value_of(requests[i]);
    TRITONSERVER_Error* error = nullptr;
    if (name == "meeting") meet();
    if (name == "calling") {
      error = call_inner(model, value, response);
    } else if (value == 0) {
      error = TRITONSERVER_ErrorNew(TRITONSERVER_ERROR_INVALID_ARG, "no zeros");
    } else {
      put(response, 2 * value);
    }
    TRITONBACKEND_ResponseSend(response, kFinal, error);
    TRITONSERVER_ErrorDelete(error);
    TRITONBACKEND_RequestRelease(requests[i], TRITONSERVER_REQUEST_RELEASE_ALL);
  }
  return nullptr;
}
// NOLINTEND(readability-identifier-naming)
