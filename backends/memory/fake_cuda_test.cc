// Runs the device suites, and a sweep of the runtime's own calls, on the fake CUDA runtime. No GPU is
// involved.
#include <set>

#include "backends/memory/fake_cuda_runtime.h"
#include "backends/memory/testing.h"
#include "backends/models/test_batch.h"

namespace oipcheck::backends {
namespace {

struct Outcome {
  std::vector<std::string> calls;
  std::vector<std::string> reports;  // Returned to a request, or audited.
};

Outcome run_with_failing_call(const TestBatch& batch, std::size_t failing_call) {
  Outcome outcome;
  const auto device = *make_cuda_device();
  outcome.reports = run_and_check(batch, *device, *device, [&](const auto& run) {
    fake_cuda::restart(failing_call);
    run();
    outcome.calls = fake_cuda::calls();
    fake_cuda::restart();
  });
  for (std::string& fault : device->audit()) outcome.reports.push_back(std::move(fault));
  EXPECT_EQ(fake_cuda::live_handles(), 0);
  return outcome;
}

TEST(FakeRuntime, EveryFailedCallIsReportedAndLeaksNothing) {
  std::set<std::string> swept;
  for (const CopyOptions& options :
       {CopyOptions{.chunk_bytes = 16}, {Strategy::kTuned, Completion::kEvent, HostCopies::kOnStream}}) {
    const TestBatch batch = mixed_batch({MemoryType::kGpu, 1}, options, 4096);
    const Outcome clean = run_with_failing_call(batch, 0);
    EXPECT_THAT(clean.reports, testing::IsEmpty());
    for (std::size_t nth = 1; nth <= clean.calls.size() && !HasFailure(); ++nth) {
      const std::string& call = *swept.insert(clean.calls[nth - 1]).first;
      SCOPED_TRACE(fmt::format("call {}, {}", nth, call));
      const Outcome outcome = run_with_failing_call(batch, nth);
      EXPECT_THAT(outcome.reports,
                  testing::Each(testing::EndsWith(call + " failed: fake failure (cudaErrorUnknown)")));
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

TEST(FakeRuntime, AFailureToCountTheGpusIsTheReasonThatThereAreNone) {
  fake_cuda::restart(1);
  EXPECT_THAT(make_cuda_device(), FailsWith("no GPU: cudaGetDeviceCount failed: fake failure"));
}

TEST(FakeRuntime, WorkOnAnotherGpuLeavesTheCallersGpuCurrent) {
  fake_cuda::restart();
  const auto device = *make_cuda_device();
  EXPECT_THAT(device->allocate({MemoryType::kGpu, 1}, 1), IsOk());
  EXPECT_THAT(device->allocate(kGpu, 1), IsOk());
  EXPECT_THAT(fake_cuda::calls(),
              testing::ElementsAre("cudaGetDeviceCount", "cudaGetDevice", "cudaSetDevice", "cudaMalloc",
                                   "cudaSetDevice", "cudaFree", "cudaGetDevice", "cudaMalloc", "cudaFree"));
}

}  // namespace
}  // namespace oipcheck::backends

int main(int argc, char** argv) {
  oipcheck::backends::devices_under_test = {"fake_runtime"};
  testing::InitGoogleMock(&argc, argv);
  return RUN_ALL_TESTS();
}
