// Where the simulated device is stricter than CUDA.
#include "backends/memory/block_pool.h"
#include "backends/memory/simulated_queues.h"
#include "backends/memory/testing.h"

namespace oipcheck::backends {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

class SimulatedDevice : public testing::Test {
 protected:
  std::unique_ptr<Device> device = make_simulated_device();
  std::unique_ptr<Stream> stream = device->create_stream();
};

TEST_F(SimulatedDevice, CopiesOnlyInAWaitThatCoversTheCopy) {
  const Buffer fresh = *device->allocate(kGpu, 2);
  std::string host = "..";
  const Mark before = *stream->mark();
  EXPECT_THAT(stream->copy(fresh.view(), writable_view_of(host)), IsOk());
  EXPECT_THAT(device->create_stream()->wait(), IsOk());
  EXPECT_THAT(stream->wait_for(before), IsOk());
  EXPECT_EQ(host, "..");
  EXPECT_THAT(stream->wait(), IsOk());
  EXPECT_EQ(host, "\xcd\xcd");
}

TEST_F(SimulatedDevice, ReportsMemoryGivenUpUnderAQueuedCopy) {
  {
    PinnedPool pool(*device, 2);
    const Buffer gpu = *device->allocate(kGpu, 2);
    EXPECT_THAT(stream->copy(view_of("ab"), device->allocate(kGpu, 2)->view()), IsOk());
    EXPECT_THAT(stream->copy(gpu.view(), pool.acquire(2).value().view()), IsOk());
  }
  EXPECT_THAT(device->audit(),
              ElementsAre("gpu memory was freed while a queued copy still used it",
                          "pinned memory went back to its pool while a queued copy still used it"));
}

TEST_F(SimulatedDevice, PoisonsALargeBlockToItsEnd) {
  const Buffer large = *device->allocate(kPinned, (std::size_t{256} << 20) + 1);
  EXPECT_EQ(large.view().data[large.view().size - 1], '\xcd');
}

TEST_F(SimulatedDevice, ReportsAWriteAfterFree) {
  const View dangling = device->allocate(kPinned, 2)->view();
  dangling.data[1] = 'x';
  EXPECT_THAT(device->audit(), ElementsAre("pinned memory was written after it was freed"));
}

TEST_F(SimulatedDevice, ReportsACopyOutsideItsBlockOrMemory) {
  const Buffer gpu = *device->allocate(kGpu, 2);
  EXPECT_THAT(stream->copy(view_of("ab"), gpu.view().subview(1, 2)), FailsWith("not within a block"));
  EXPECT_THAT(stream->copy({"ab", 2, kPinned}, gpu.view()), FailsWith("said to be in pinned"));
  EXPECT_THAT(device->audit(), ElementsAre(HasSubstr("in gpu memory are not"), HasSubstr("in pinned memory"),
                                           "2 bytes of gpu memory were never freed"));
}

TEST_F(SimulatedDevice, ReportsAnEarlyUploadAndAnAbandonedStream) {
  {
    const Buffer gpu = *device->allocate(kGpu, 2);
    std::string host = "..";
    EXPECT_THAT(stream->copy(gpu.view(), writable_view_of(host)), IsOk());
    EXPECT_THAT(stream->copy(view_of(host), gpu.view()), IsOk());
    stream.reset();
  }
  EXPECT_THAT(device->audit(),
              ElementsAre(HasSubstr("before a queued copy had filled it"), HasSubstr("nobody waited")));
}

TEST(SimulatedQueues, CancelAllThatAWaitWouldRunAndNoMore) {
  SimulatedQueues queues;
  std::string done;
  const auto add = [&](SimulatedQueues::QueueId queue, char name,
                       std::vector<SimulatedQueues::Point> after = {}) {
    return queues.add(queue, {.run = [&done, name] { done += name; }, .after = std::move(after)});
  };
  const auto first = queues.create();
  const auto second = queues.create();
  const auto awaited = add(second, 'b', {add(first, 'a')});
  const auto ends = {add(first, 'c'), add(second, 'd')};
  queues.cancel_until(awaited);
  for (const SimulatedQueues::Point end : ends) queues.run_until(end);
  EXPECT_EQ(done, "cd");
}

TEST(SimulatedDeviceDeathTest, TheHostCannotTouchGpuMemory) {
  const auto device = make_simulated_device();
  const Buffer buffer = *device->allocate(kGpu, 1);
  EXPECT_DEATH(*static_cast<volatile char*>(buffer.view().data) = 1, "");
}

}  // namespace
}  // namespace oipcheck::backends
