// Links the CUDA device against a fake runtime, to see how it treats each call's result. No GPU is involved.
#include "backends/memory/cuda_device.h"

#include <cuda_runtime_api.h>

#include "backends/tensor/testing.h"

namespace {

struct FakeRuntime {
  std::vector<std::string> calls;
  std::size_t failing_call = 0;  // Counted from one.
  int current_gpu = 0;
  int gpu_of_last_malloc = -1;
  std::array<char, 8> block{};

  cudaError_t call(const char* name) {
    calls.emplace_back(name);
    return calls.size() == failing_call ? cudaErrorUnknown : cudaSuccess;
  }

  template <typename T>
  cudaError_t call(const char* name, T* out, std::type_identity_t<T> value) {
    const cudaError_t result = call(name);
    if (result == cudaSuccess) *out = value;
    return result;
  }
};

FakeRuntime runtime;

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
const char* cudaGetErrorString(cudaError_t /*error*/) { return "fake failure"; }
const char* cudaGetErrorName(cudaError_t /*error*/) { return "cudaErrorUnknown"; }
cudaError_t cudaGetDeviceCount(int* count) { return runtime.call(__func__, count, 2); }
cudaError_t cudaGetDevice(int* gpu) { return runtime.call(__func__, gpu, runtime.current_gpu); }
cudaError_t cudaSetDevice(int gpu) { return runtime.call(__func__, &runtime.current_gpu, gpu); }
cudaError_t cudaMalloc(void** data, size_t /*size*/) {
  runtime.gpu_of_last_malloc = runtime.current_gpu;
  return runtime.call(__func__, data, runtime.block.data());
}
cudaError_t cudaHostAlloc(void** data, size_t /*size*/, unsigned /*flags*/) {
  return runtime.call(__func__, data, runtime.block.data());
}
cudaError_t cudaFree(void* /*data*/) { return runtime.call(__func__); }
cudaError_t cudaFreeHost(void* /*data*/) { return runtime.call(__func__); }
cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned /*flags*/) {
  return runtime.call(__func__, stream, nullptr);
}
cudaError_t cudaStreamSynchronize(cudaStream_t /*stream*/) { return runtime.call(__func__); }
cudaError_t cudaStreamDestroy(cudaStream_t /*stream*/) { return runtime.call(__func__); }
cudaError_t cudaMemcpyAsync(void* /*to*/, const void* /*from*/, size_t /*size*/, cudaMemcpyKind /*kind*/,
                            cudaStream_t /*stream*/) {
  return runtime.call(__func__);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

namespace oipcheck {
namespace {

Status copy_to_second_gpu(Device& device) {
  OIP_ASSIGN(const Buffer pinned, device.allocate(kPinned, 8));
  OIP_ASSIGN(const Buffer gpu, device.allocate({MemoryType::kGpu, 1}, 8));
  return copy_now(device, pinned.view(), gpu.view());
}

// All that the device reports of one copy, whether returned or audited.
std::string reported_faults(std::size_t failing_call) {
  runtime = {.failing_call = failing_call};
  const auto device = make_cuda_device();
  if (!device.ok()) return device.status().message();
  const Status status = copy_to_second_gpu(**device);
  return status.message() + join((*device)->audit(), "\n");
}

TEST(FakeRuntime, ACopyIsWaitedForBeforeAnythingIsFreed) {
  EXPECT_EQ(reported_faults(0), "");
  EXPECT_THAT(runtime.calls,
              testing::ElementsAre("cudaGetDeviceCount", "cudaHostAlloc", "cudaGetDevice", "cudaSetDevice",
                                   "cudaMalloc", "cudaSetDevice", "cudaStreamCreateWithFlags",
                                   "cudaMemcpyAsync", "cudaStreamSynchronize", "cudaStreamSynchronize",
                                   "cudaStreamDestroy", "cudaFree", "cudaFreeHost"));
  EXPECT_EQ(runtime.gpu_of_last_malloc, 1);
  EXPECT_EQ(runtime.current_gpu, 0);
}

TEST(FakeRuntime, EveryFailedCallIsReportedAndLeaksNothing) {
  reported_faults(0);
  const std::vector<std::string> calls = runtime.calls;
  for (std::size_t nth = 1; nth <= calls.size(); ++nth) {
    const std::string faults = reported_faults(nth);
    EXPECT_THAT(faults, testing::EndsWith(calls[nth - 1] + " failed: fake failure (cudaErrorUnknown)"))
        << nth;
  }
}

}  // namespace
}  // namespace oipcheck
