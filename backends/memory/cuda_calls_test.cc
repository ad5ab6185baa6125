// These tests count and fail the calls that the CUDA device makes, on the stand-in for the runtime.
#include <set>
#include <thread>

#include "backends/memory/testing.h"
#include "backends/models/test_batch.h"

namespace oipcheck::backends {
namespace {

struct SweepOutcome {
  std::vector<std::string> calls;
  std::vector<std::string> reports;  // These were returned to a request, or audited.
};

// Each run has a thread of its own, since a failed cudaSetDevice leaves another GPU current.
SweepOutcome run_with_failing_call(const TestBatch& batch, std::size_t failing_call) {
  SweepOutcome outcome;
  std::jthread([&] {
    const auto device = *make_stand_in_device();
    const std::vector<std::string> returned = run_and_check(batch, *device, *device, [&](const auto& run) {
      // The device makes its streams anew after an audit, and ends them in the next.
      static_cast<void>(device->audit());
      const CudaCallLog log(failing_call);
      run();
      for (std::string& fault : device->audit()) {
        if (!fault.ends_with("never freed")) outcome.reports.push_back(std::move(fault));
      }
      outcome.calls = log.calls;
    });
    outcome.reports.insert(outcome.reports.end(), returned.begin(), returned.end());
    for (std::string& fault : device->audit()) outcome.reports.push_back(std::move(fault));
  }).join();
  EXPECT_TRUE((*load_cuda_stand_in())->take_leaks().empty());
  return outcome;
}

TEST(CudaCalls, EveryFailedCallIsReportedAndLeaksNothing) {
  std::set<std::string> swept;
  for (const CopyOptions& options :
       {CopyOptions{.chunk_bytes = 16}, {Strategy::kTuned, Completion::kEvent, HostCopies::kOnStream}}) {
    const TestBatch batch = mixed_batch({MemoryType::kGpu, 1}, options, 4096);
    const SweepOutcome clean = run_with_failing_call(batch, 0);
    EXPECT_THAT(clean.reports, testing::IsEmpty());
    for (std::size_t nth = 1; nth <= clean.calls.size() && !HasFailure(); ++nth) {
      const std::string& call = *swept.insert(clean.calls[nth - 1]).first;
      SCOPED_TRACE(fmt::format("call {}, {}", nth, call));
      const SweepOutcome outcome = run_with_failing_call(batch, nth);
      EXPECT_THAT(outcome.reports,
                  testing::Each(testing::EndsWith(call + " failed: unknown error (cudaErrorUnknown)")));
      // With no staging block, the pieces are copied directly.
      EXPECT_TRUE(!outcome.reports.empty() || call == "cudaHostAlloc") << "the failure went unreported";
    }
  }
  EXPECT_THAT(swept,
              testing::ElementsAre("cudaEventCreateWithFlags", "cudaEventDestroy", "cudaEventRecord",
                                   "cudaEventSynchronize", "cudaFree", "cudaFreeHost", "cudaGetDevice",
                                   "cudaHostAlloc", "cudaLaunchHostFunc", "cudaLaunchKernel", "cudaMalloc",
                                   "cudaMemcpyAsync", "cudaSetDevice", "cudaStreamCreateWithFlags",
                                   "cudaStreamDestroy", "cudaStreamSynchronize", "cudaStreamWaitEvent"));
}

TEST(CudaCalls, SayWhyThereIsNoGpu) {
  const auto with_failing_call = [](std::size_t nth, int error) {
    const CudaCallLog log(nth, error);
    return make_stand_in_device().status();
  };
  EXPECT_THAT(with_failing_call(1, 999), FailsWith("no GPU: cudaGetDeviceCount failed: unknown error"));
  EXPECT_THAT(with_failing_call(1, 35),
              FailsWith("no GPU: the driver is for CUDA 13.0, which is too old for this build's"));
  EXPECT_THAT(with_failing_call(5, 209),
              FailsWith("does not load on the first GPU, whose architecture is 90: cudaFuncGetAttributes"));
}

TEST(CudaCalls, WorkOnAnotherGpuLeavesTheCallersGpuCurrent) {
  const auto device = *make_stand_in_device();
  const CudaCallLog log;
  EXPECT_THAT(device->allocate({MemoryType::kGpu, 1}, 1), IsOk());
  EXPECT_THAT(device->allocate(kGpu, 1), IsOk());
  EXPECT_THAT(log.calls, testing::ElementsAre("cudaGetDevice", "cudaSetDevice", "cudaMalloc", "cudaSetDevice",
                                              "cudaFree", "cudaGetDevice", "cudaMalloc", "cudaFree"));
}

}  // namespace
}  // namespace oipcheck::backends
