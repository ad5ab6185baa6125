// The expectations come from NVIDIA's manual of the runtime API, above all from its pages "API
// synchronization behavior" and "Stream synchronization behavior". What those do not promise, the stand-in
// must not do.
#include <gmock/gmock.h>

#include <future>

#include "backends/cudart/testing.h"

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" cudaError_t cudaMemsetAsync_ptsz(void*, int, size_t, cudaStream_t);

namespace oipcheck::backends {
namespace {

using Bytes = CudaArray<char>;
using testing::ElementsAre;

class StandIn : public testing::Test {
 protected:
  void SetUp() override {
    EXPECT_CUDA(cudaStreamCreate(&blocking));
    EXPECT_CUDA(cudaStreamCreateWithFlags(&free_running, cudaStreamNonBlocking));
    EXPECT_CUDA(cudaEventCreate(&event));
  }

  void TearDown() override {
    cudaGetLastError();
    EXPECT_CUDA(cudaDeviceSynchronize());
    EXPECT_CUDA(cudaStreamDestroy(blocking));
    EXPECT_CUDA(cudaStreamDestroy(free_running));
    EXPECT_CUDA(cudaEventDestroy(event));
  }

  // Queues a write to pinned memory, so that the test can see when that has run.
  void mark(int index, cudaStream_t stream) const {
    EXPECT_CUDA(cudaMemsetAsync(pinned.data() + index, 'x', 1, stream));
  }
  std::string marks() const { return {pinned.data(), 3}; }

  Bytes gpu{{'a', 'b', 'c'}};
  Bytes pinned{{'.', '.', '.'}, Bytes::Memory::kPinned};
  cudaStream_t blocking = nullptr;
  cudaStream_t free_running = nullptr;
  cudaEvent_t event = nullptr;
};

TEST_F(StandIn, TheDefaultStreamWaitsForBlockingStreamsOnly) {
  mark(0, blocking);
  mark(1, free_running);
  EXPECT_CUDA(cudaMemsetAsync_ptsz(pinned.data() + 2, 'x', 1, nullptr));
  EXPECT_EQ(marks(), "...");
  EXPECT_CUDA(cudaStreamSynchronize(nullptr));
  EXPECT_EQ(marks(), "x.x");
}

TEST_F(StandIn, ABlockingStreamWaitsForTheDefaultOneButNotForAThreadsOwn) {
  mark(0, nullptr);
  EXPECT_CUDA(cudaMemsetAsync_ptsz(pinned.data() + 1, 'x', 1, nullptr));
  EXPECT_CUDA(cudaStreamSynchronize(free_running));
  EXPECT_EQ(marks(), "...");
  mark(2, blocking);
  EXPECT_CUDA(cudaStreamSynchronize(blocking));
  EXPECT_EQ(marks(), "x.x");
}

TEST_F(StandIn, AWaitForOneGpuIsNoneForAnother) {
  mark(0, free_running);
  EXPECT_CUDA(cudaSetDevice(1));
  mark(1, nullptr);
  EXPECT_CUDA(cudaDeviceSynchronize());
  EXPECT_CUDA(cudaSetDevice(0));
  EXPECT_EQ(marks(), ".x.");
}

TEST_F(StandIn, AStreamWaitsForAnEventAsItWasRecordedThen) {
  mark(0, free_running);
  EXPECT_CUDA(cudaEventRecord(event, free_running));
  EXPECT_CUDA(cudaStreamWaitEvent(blocking, event, 0));
  mark(1, free_running);
  EXPECT_CUDA(cudaEventRecord(event, free_running));
  EXPECT_CUDA(cudaStreamSynchronize(blocking));
  EXPECT_EQ(marks(), "x..");
  EXPECT_CUDA(cudaEventSynchronize(event));
  EXPECT_EQ(marks(), "xx.");
}

TEST_F(StandIn, PollingEndsButNotAtOnce) {
  mark(0, blocking);
  EXPECT_EQ(cudaStreamQuery(blocking), cudaErrorNotReady);
  EXPECT_CUDA(cudaGetLastError());
  EXPECT_EQ(marks(), "...");
  EXPECT_CUDA(cudaStreamQuery(blocking));
  EXPECT_EQ(marks(), "x..");
  for (const int index : {1, 2}) {
    mark(index, blocking);
    EXPECT_EQ(cudaStreamQuery(blocking), cudaErrorNotReady);
    EXPECT_CUDA(cudaStreamSynchronize(blocking));
  }
}

TEST_F(StandIn, APlainCopyWaitsOnlyWhereTheManualSaysSo) {
  const auto is_idle = [] {
    const bool idle = cudaStreamQuery(nullptr) == cudaSuccess;
    EXPECT_CUDA(cudaStreamSynchronize(nullptr));
    return idle;
  };
  std::string pageable = "def";
  const std::vector<std::tuple<void*, void*, bool>> routes{
      {pageable.data(), gpu.data(), false}, {pinned.data(), gpu.data(), true},
      {gpu.data(), pageable.data(), true},  {gpu.data(), pinned.data(), true},
      {gpu.data() + 1, gpu.data(), false},  {pinned.data(), pageable.data(), true}};
  for (const auto& [from, to, waits] : routes) {
    EXPECT_CUDA(cudaMemcpy(to, from, 1, cudaMemcpyDefault));
    EXPECT_EQ(is_idle(), waits);
  }
}

TEST_F(StandIn, APageableSourceIsReadAtOnceAndAPinnedOneLate) {
  char pageable = 'p';
  EXPECT_CUDA(cudaMemcpyAsync(gpu.data(), &pageable, 1, cudaMemcpyHostToDevice, blocking));
  EXPECT_CUDA(cudaMemcpyAsync(gpu.data() + 1, pinned.data(), 1, cudaMemcpyHostToDevice, blocking));
  pageable = *pinned.data() = 'L';
  EXPECT_THAT(gpu.download(), ElementsAre('p', 'L', 'c'));
}

TEST_F(StandIn, ACopyOfRowsLeavesTheGapsAlone) {
  std::string rows = ".....";
  EXPECT_CUDA(cudaMemcpy2D(rows.data(), 2, gpu.data(), 1, 1, 3, cudaMemcpyDeviceToHost));
  EXPECT_EQ(rows, "a.b.c");
  EXPECT_EQ(cudaMemcpy2D(rows.data(), 1, gpu.data(), 2, 2, 1, cudaMemcpyDeviceToHost),
            cudaErrorInvalidPitchValue);
}

TEST_F(StandIn, APeerCopyComesAfterTheWorkOfBothGpus) {
  EXPECT_CUDA(cudaSetDevice(1));
  const Bytes other({'.', '.', '.'});
  EXPECT_CUDA(cudaMemsetAsync(gpu.data(), 'x', 1, free_running));
  EXPECT_CUDA(cudaMemcpyPeer(other.data(), 1, gpu.data(), 0, 3));
  EXPECT_THAT(other.download(), ElementsAre('x', 'b', 'c'));
  EXPECT_CUDA(cudaSetDevice(0));
}

TEST_F(StandIn, AStreamThatIsMadeAfterAPeerCopyComesAfterIt) {
  cudaStream_t later = nullptr;
  EXPECT_CUDA(cudaSetDevice(2));
  const Bytes other({'.', '.', '.'});
  EXPECT_CUDA(cudaSetDevice(0));
  EXPECT_CUDA(cudaMemcpyPeer(other.data(), 2, gpu.data(), 0, 3));
  EXPECT_CUDA(cudaSetDevice(2));
  EXPECT_CUDA(cudaStreamCreateWithFlags(&later, cudaStreamNonBlocking));
  EXPECT_CUDA(cudaMemcpyAsync(pinned.data(), other.data(), 3, cudaMemcpyDefault, later));
  EXPECT_CUDA(cudaStreamSynchronize(later));
  EXPECT_EQ(marks(), "abc");
  EXPECT_CUDA(cudaStreamDestroy(later));
  EXPECT_CUDA(cudaSetDevice(0));
}

TEST_F(StandIn, FindsARaceOnlyWhereNothingOrdersTheUsesOfAByte) {
  const auto reports_with = [&](int second_index, bool is_ordered) {
    testing::internal::CaptureStderr();
    mark(0, blocking);
    EXPECT_CUDA(cudaEventRecord(event, blocking));
    if (is_ordered) cudaStreamWaitEvent(free_running, event, 0);
    mark(second_index, free_running);
    EXPECT_CUDA(cudaDeviceSynchronize());
    return testing::internal::GetCapturedStderr();
  };
  EXPECT_THAT(reports_with(0, false), testing::HasSubstr("two streams race on the block of pinned memory"));
  EXPECT_EQ(reports_with(0, true), "");
  EXPECT_EQ(reports_with(1, false), "");
}

TEST_F(StandIn, AHostFunctionRunsWithNoWaitAndMayNotCallCuda) {
  std::promise<cudaError_t> called;
  mark(0, blocking);
  const auto call_cuda = [](void* data) {
    static_cast<decltype(called)*>(data)->set_value(cudaDeviceSynchronize());
  };
  EXPECT_CUDA(cudaLaunchHostFunc(blocking, call_cuda, &called));
  EXPECT_EQ(called.get_future().get(), cudaErrorNotPermitted);
  EXPECT_EQ(marks(), "x..");
}

TEST_F(StandIn, RefusesAWrongCopyAndKeepsTheErrorOnce) {
  std::string pageable = "....";
  EXPECT_EQ(cudaMemcpy(pageable.data(), gpu.data(), 4, cudaMemcpyDeviceToHost), cudaErrorInvalidValue);
  EXPECT_EQ(cudaMemcpy(pageable.data(), gpu.data(), 3, cudaMemcpyHostToHost), cudaErrorInvalidValue);
  EXPECT_EQ(cudaFree(gpu.data() + 1), cudaErrorInvalidValue);
  EXPECT_EQ(cudaSetDevice(8), cudaErrorInvalidDevice);
  EXPECT_EQ(cudaPeekAtLastError(), cudaErrorInvalidDevice);
  EXPECT_STREQ(cudaGetErrorName(cudaGetLastError()), "cudaErrorInvalidDevice");
  EXPECT_CUDA(cudaGetLastError());
}

TEST_F(StandIn, KnowsWhereAPointerLeads) {
  const auto type_of = [](const void* address) {
    cudaPointerAttributes attributes{};
    EXPECT_CUDA(cudaPointerGetAttributes(&attributes, address));
    return attributes.type;
  };
  std::array<char, 8> pageable{};
  EXPECT_EQ(type_of(gpu.data() + 2), cudaMemoryTypeDevice);
  EXPECT_EQ(type_of(pinned.data()), cudaMemoryTypeHost);
  EXPECT_CUDA(cudaHostRegister(pageable.data(), pageable.size(), 0));
  EXPECT_EQ(type_of(&pageable[7]), cudaMemoryTypeHost);
  EXPECT_EQ(cudaHostRegister(&pageable[7], 1, 0), cudaErrorHostMemoryAlreadyRegistered);
  EXPECT_CUDA(cudaHostUnregister(pageable.data()));
  EXPECT_EQ(type_of(pageable.data()), cudaMemoryTypeUnregistered);
}

TEST_F(StandIn, DescribesItsGpusInTheHeadersLayout) {
  cudaDeviceProp properties{};
  int multiprocessors = 0;
  EXPECT_CUDA(cudaGetDeviceProperties(&properties, 7));
  EXPECT_CUDA(cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, 7));
  EXPECT_STREQ(properties.name, "oipcheck simulated device");
  EXPECT_EQ(properties.multiProcessorCount, multiprocessors);
  EXPECT_THAT((std::array{properties.warpSize, properties.maxThreadsDim[2], properties.major,
                          properties.canMapHostMemory, properties.unifiedAddressing,
                          properties.maxThreadsPerMultiProcessor}),
              ElementsAre(32, 64, 9, 1, 1, 2048));
}

TEST_F(StandIn, AnotherProcessOpensItsMemory) {
  cudaIpcMemHandle_t handle{};
  void* opened = nullptr;
  EXPECT_CUDA(cudaIpcGetMemHandle(&handle, gpu.data()));
  EXPECT_NE(cudaIpcOpenMemHandle(&opened, handle, cudaIpcMemLazyEnablePeerAccess), cudaSuccess);
  const auto write_from_a_child = [&] {
    return cudaIpcOpenMemHandle(&opened, handle, cudaIpcMemLazyEnablePeerAccess) == cudaSuccess &&
           cudaMemset(opened, 'x', 2) == cudaSuccess && cudaDeviceSynchronize() == cudaSuccess &&
           cudaIpcCloseMemHandle(opened) == cudaSuccess;
  };
  EXPECT_EXIT(std::_Exit(write_from_a_child() ? 0 : 1), testing::ExitedWithCode(0), "");
  EXPECT_THAT(gpu.download(), ElementsAre('x', 'x', 'c'));
}

}  // namespace
}  // namespace oipcheck::backends
