// A small Triton backend for a GPU. Of an INT32 INPUT it returns DOUBLED, wherever the two lie.
#include <cuda_runtime.h>

#include <memory>

#include "backends/triton_host/triton_api.h"

#define RETURN_IF_ERROR(call) \
  if (TRITONSERVER_Error* const failure = (call)) return failure

namespace {

struct Instance {
  int gpu = 0;
  cudaStream_t stream = nullptr;
  char* scratch = nullptr;  // This GPU memory holds the values of one request.
  uint64_t scratch_size = 0;
};

__global__ void double_values(uint32_t* values, uint64_t count) {
  const uint64_t i = uint64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (i < count) values[i] *= 2;
}

TRITONSERVER_Error* check(cudaError_t result) {
  if (result == cudaSuccess) return nullptr;
  cudaGetLastError();  // Otherwise the next launch would seem to have failed.
  return TRITONSERVER_ErrorNew(TRITONSERVER_ERROR_INTERNAL, cudaGetErrorString(result));
}

TRITONSERVER_Error* make_room(Instance& own, uint64_t size) {
  if (size <= own.scratch_size) return nullptr;
  char* const smaller = own.scratch;
  own.scratch = nullptr;
  own.scratch_size = 0;
  RETURN_IF_ERROR(check(cudaFree(smaller)));
  RETURN_IF_ERROR(check(cudaMalloc(&own.scratch, size)));
  own.scratch_size = size;
  return nullptr;
}

TRITONSERVER_Error* copy_in(Instance& own, TRITONBACKEND_Input* input, uint32_t buffer_count) {
  char* to = own.scratch;
  for (uint32_t i = 0; i < buffer_count; ++i) {
    const void* from = nullptr;
    uint64_t size = 0;
    TRITONSERVER_MemoryType type = TRITONSERVER_MEMORY_GPU;
    int64_t device = own.gpu;
    RETURN_IF_ERROR(TRITONBACKEND_InputBuffer(input, i, &from, &size, &type, &device));
    RETURN_IF_ERROR(check(cudaMemcpyAsync(to, from, size, cudaMemcpyDefault, own.stream)));
    to += size;
  }
  return nullptr;
}

TRITONSERVER_Error* copy_out(Instance& own, TRITONBACKEND_Output* output, uint64_t size) {
  void* buffer = nullptr;
  TRITONSERVER_MemoryType type = TRITONSERVER_MEMORY_GPU;
  int64_t device = own.gpu;
  RETURN_IF_ERROR(TRITONBACKEND_OutputBuffer(output, &buffer, size, &type, &device));
  return check(cudaMemcpyAsync(buffer, own.scratch, size, cudaMemcpyDefault, own.stream));
}

TRITONSERVER_Error* queue_work(Instance& own, TRITONBACKEND_Request* request,
                               TRITONBACKEND_Response* response) {
  constexpr unsigned kThreads = 128;
  TRITONBACKEND_Input* input = nullptr;
  const int64_t* shape = nullptr;
  uint32_t rank = 0;
  uint64_t size = 0;
  uint32_t buffer_count = 0;
  RETURN_IF_ERROR(TRITONBACKEND_RequestInput(request, "INPUT", &input));
  RETURN_IF_ERROR(
      TRITONBACKEND_InputProperties(input, nullptr, nullptr, &shape, &rank, &size, &buffer_count));
  TRITONBACKEND_Output* output = nullptr;
  RETURN_IF_ERROR(
      TRITONBACKEND_ResponseOutput(response, &output, "DOUBLED", TRITONSERVER_TYPE_INT32, shape, rank));
  if (size == 0) return nullptr;

  RETURN_IF_ERROR(check(cudaSetDevice(own.gpu)));
  RETURN_IF_ERROR(make_room(own, size));
  RETURN_IF_ERROR(copy_in(own, input, buffer_count));
  auto* const values = reinterpret_cast<uint32_t*>(own.scratch);
  double_values<<<size / 4 / kThreads + 1, kThreads, 0, own.stream>>>(values, size / 4);
  RETURN_IF_ERROR(check(cudaGetLastError()));
  return copy_out(own, output, size);
}

// The wait is needed after an error too, since some work may have been queued before it.
TRITONSERVER_Error* compute(Instance& own, TRITONBACKEND_Request* request, TRITONBACKEND_Response* response) {
  TRITONSERVER_Error* const error = queue_work(own, request, response);
  const cudaError_t waited = cudaStreamSynchronize(own.stream);
  return error != nullptr ? error : check(waited);
}

void answer(Instance& own, TRITONBACKEND_Request* request) {
  TRITONBACKEND_Response* response = nullptr;
  TRITONSERVER_Error* error = TRITONBACKEND_ResponseNew(&response, request);
  if (error == nullptr) {
    error = compute(own, request, response);
    TRITONSERVER_ErrorDelete(
        TRITONBACKEND_ResponseSend(response, TRITONSERVER_RESPONSE_COMPLETE_FINAL, error));
  }
  TRITONSERVER_ErrorDelete(error);
  TRITONSERVER_ErrorDelete(TRITONBACKEND_RequestRelease(request, TRITONSERVER_REQUEST_RELEASE_ALL));
}

Instance* state_of(TRITONBACKEND_ModelInstance* instance) {
  void* state = nullptr;
  TRITONSERVER_ErrorDelete(TRITONBACKEND_ModelInstanceState(instance, &state));
  return static_cast<Instance*>(state);
}

}  // namespace

extern "C" TRITONSERVER_Error* TRITONBACKEND_ModelInstanceInitialize(TRITONBACKEND_ModelInstance* instance) {
  auto made = std::make_unique<Instance>();
  RETURN_IF_ERROR(TRITONBACKEND_ModelInstanceDeviceId(instance, &made->gpu));
  RETURN_IF_ERROR(check(cudaSetDevice(made->gpu)));
  RETURN_IF_ERROR(check(cudaStreamCreateWithFlags(&made->stream, cudaStreamNonBlocking)));
  return TRITONBACKEND_ModelInstanceSetState(instance, made.release());
}

extern "C" TRITONSERVER_Error* TRITONBACKEND_ModelInstanceFinalize(TRITONBACKEND_ModelInstance* instance) {
  const std::unique_ptr<Instance> own(state_of(instance));
  if (own == nullptr) return nullptr;
  const cudaError_t freed = cudaFree(own->scratch);
  const cudaError_t destroyed = cudaStreamDestroy(own->stream);
  return check(freed != cudaSuccess ? freed : destroyed);
}

extern "C" TRITONSERVER_Error* TRITONBACKEND_ModelInstanceExecute(TRITONBACKEND_ModelInstance* instance,
                                                                  TRITONBACKEND_Request** requests,
                                                                  uint32_t count) {
  for (uint32_t turn = 0; turn < count; ++turn) answer(*state_of(instance), requests[turn]);
  return nullptr;
}
