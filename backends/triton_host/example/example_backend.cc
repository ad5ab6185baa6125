// A small Triton backend. Of an INT32 INPUT it returns DOUBLED and NEGATED.
#include <cstring>

#include "backends/triton_host/triton_api.h"

#define RETURN_IF_ERROR(call) \
  if (TRITONSERVER_Error* const failure = (call)) return failure

namespace {

TRITONBACKEND_MemoryManager* manager = nullptr;

struct Input {
  TRITONBACKEND_Input* handle = nullptr;
  const int64_t* shape = nullptr;
  uint32_t rank = 0;
  uint64_t size = 0;
  uint32_t buffer_count = 0;
};

TRITONSERVER_Error* gather(const Input& input, char* to) {
  for (uint32_t i = 0; i < input.buffer_count; ++i) {
    const void* from = nullptr;
    uint64_t size = 0;
    TRITONSERVER_MemoryType type = TRITONSERVER_MEMORY_CPU;
    int64_t device = 0;
    RETURN_IF_ERROR(TRITONBACKEND_InputBuffer(input.handle, i, &from, &size, &type, &device));
    if (type == TRITONSERVER_MEMORY_GPU)
      return TRITONSERVER_ErrorNew(TRITONSERVER_ERROR_UNSUPPORTED, "an input is on a GPU");
    std::memcpy(to, from, size);
    to += size;
  }
  return nullptr;
}

TRITONSERVER_Error* add_output(TRITONBACKEND_Response* response, const char* name, const Input& input,
                               const uint32_t* values) {
  TRITONBACKEND_Output* output = nullptr;
  RETURN_IF_ERROR(TRITONBACKEND_ResponseOutput(response, &output, name, TRITONSERVER_TYPE_INT32, input.shape,
                                               input.rank));
  void* buffer = nullptr;
  TRITONSERVER_MemoryType type = TRITONSERVER_MEMORY_CPU;
  int64_t device = 0;
  RETURN_IF_ERROR(TRITONBACKEND_OutputBuffer(output, &buffer, input.size, &type, &device));
  if (type == TRITONSERVER_MEMORY_GPU)
    return TRITONSERVER_ErrorNew(TRITONSERVER_ERROR_UNSUPPORTED, "an output is on a GPU");
  const uint32_t factor = std::strcmp(name, "DOUBLED") == 0 ? 2 : -1;
  for (uint64_t i = 0; i < input.size / 4; ++i) static_cast<uint32_t*>(buffer)[i] = values[i] * factor;
  return nullptr;
}

TRITONSERVER_Error* add_outputs(TRITONBACKEND_Request* request, TRITONBACKEND_Response* response,
                                const Input& input, void* scratch) {
  RETURN_IF_ERROR(gather(input, static_cast<char*>(scratch)));
  uint32_t wanted = 0;
  RETURN_IF_ERROR(TRITONBACKEND_RequestOutputCount(request, &wanted));
  for (uint32_t i = 0; i < wanted; ++i) {
    const char* name = nullptr;
    RETURN_IF_ERROR(TRITONBACKEND_RequestOutputName(request, i, &name));
    RETURN_IF_ERROR(add_output(response, name, input, static_cast<const uint32_t*>(scratch)));
  }
  return nullptr;
}

TRITONSERVER_Error* compute(TRITONBACKEND_Request* request, TRITONBACKEND_Response* response) {
  Input input;
  RETURN_IF_ERROR(TRITONBACKEND_RequestInput(request, "INPUT", &input.handle));
  RETURN_IF_ERROR(TRITONBACKEND_InputProperties(input.handle, nullptr, nullptr, &input.shape, &input.rank,
                                                &input.size, &input.buffer_count));
  void* scratch = nullptr;
  RETURN_IF_ERROR(
      TRITONBACKEND_MemoryManagerAllocate(manager, &scratch, TRITONSERVER_MEMORY_CPU, 0, input.size));
  TRITONSERVER_Error* const error = add_outputs(request, response, input, scratch);
  TRITONSERVER_ErrorDelete(TRITONBACKEND_MemoryManagerFree(manager, scratch, TRITONSERVER_MEMORY_CPU, 0));
  return error;
}

void answer(TRITONBACKEND_Request* request) {
  TRITONBACKEND_Response* response = nullptr;
  TRITONSERVER_Error* error = TRITONBACKEND_ResponseNew(&response, request);
  if (error == nullptr) {
    error = compute(request, response);
    TRITONSERVER_ErrorDelete(
        TRITONBACKEND_ResponseSend(response, TRITONSERVER_RESPONSE_COMPLETE_FINAL, error));
  }
  TRITONSERVER_ErrorDelete(error);
  TRITONSERVER_ErrorDelete(TRITONBACKEND_RequestRelease(request, TRITONSERVER_REQUEST_RELEASE_ALL));
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
extern "C" TRITONSERVER_Error* TRITONBACKEND_Initialize(TRITONBACKEND_Backend* backend) {
  uint32_t major = 0;
  uint32_t minor = 0;
  RETURN_IF_ERROR(TRITONBACKEND_ApiVersion(&major, &minor));
  if (major != 1) return TRITONSERVER_ErrorNew(TRITONSERVER_ERROR_UNSUPPORTED, "the API has another version");
  return TRITONBACKEND_BackendMemoryManager(backend, &manager);
}

extern "C" TRITONSERVER_Error* TRITONBACKEND_ModelInstanceExecute(TRITONBACKEND_ModelInstance* /*instance*/,
                                                                  TRITONBACKEND_Request** requests,
                                                                  uint32_t count) {
  for (uint32_t turn = 0; turn < count; ++turn) answer(requests[turn]);
  return nullptr;
}
// NOLINTEND(readability-identifier-naming)
