#include <thread>

#include "backends/memory/monitored_device.h"
#include "backends/memory/pinned_pool.h"
#include "backends/memory/placed_tensor.h"
#include "backends/memory/testing.h"

namespace oipcheck {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

std::string contents(Device& device, ConstView view) { return fetch(device, {.memory = view})->bytes; }

class DeviceContract : public DeviceTest {};
OIP_RUN_ON_EVERY_DEVICE(DeviceContract);

TEST_P(DeviceContract, CopiesPartsBetweenEveryPairOfMemories) {
  const Location last_gpu{MemoryType::kGpu, device->gpu_count() - 1};
  for (const Location from : {kCpu, kPinned, kGpu, last_gpu}) {
    for (const Location to : {kCpu, kPinned, kGpu, last_gpu}) {
      const PlacedTensor source = *place(*device, {.bytes = "abcdefg"}, from);
      const PlacedTensor target = *place(*device, {.bytes = "......."}, to);
      EXPECT_THAT(copy_now(*device, source.buffer.view().subview(1, 3), target.buffer.view().subview(3, 3)),
                  IsOk());
      EXPECT_EQ(contents(*device, target.buffer.view()), "...bcd.") << name_of(from) << " to " << name_of(to);
    }
  }
}

TEST_P(DeviceContract, QueuedCopiesRunInOrder) {
  const Buffer first = *device->allocate(kGpu, 2);
  const Buffer second = *device->allocate(kGpu, 2);
  std::string result = "..";
  const auto stream = *device->create_stream();
  EXPECT_THAT(stream->copy(view_of("ab"), first.view()), IsOk());
  EXPECT_THAT(stream->copy(first.view(), second.view()), IsOk());
  EXPECT_THAT(stream->copy(view_of("xy"), first.view()), IsOk());
  EXPECT_THAT(stream->copy(second.view(), writable_view_of(result)), IsOk());
  EXPECT_THAT(stream->wait(), IsOk());
  EXPECT_EQ(result, "ab");
}

TEST_P(DeviceContract, RefusesUnequalSizesAndAbsentGpus) {
  const Buffer buffer = *device->allocate(kGpu, 2);
  EXPECT_THAT(copy_now(*device, view_of("abc"), buffer.view()), FailsWith("3 bytes into 2"));
  EXPECT_THAT(device->allocate({MemoryType::kGpu, device->gpu_count()}, 1), FailsWith("there is no gpu:"));
}

TEST_P(DeviceContract, AnEmptyBufferKeepsItsLocation) {
  const Buffer empty = *device->allocate(kGpu, 0);
  EXPECT_EQ(empty.view().location, kGpu);
  EXPECT_THAT(copy_now(*device, view_of(""), empty.view()), IsOk());
}

TEST_P(DeviceContract, TheAuditFindsALiveBuffer) {
  const Buffer leaked = *device->allocate(kPinned, 1);
  EXPECT_THAT(device->audit(), ElementsAre(HasSubstr("never freed")));
}

TEST_P(DeviceContract, ThePoolKeepsToItsCapacityAndReusesBlocks) {
  PinnedPool pool(*device, 10);
  auto six = pool.acquire(6);
  const char* const address = six.value().view().data;
  EXPECT_FALSE(pool.acquire(5));
  EXPECT_TRUE(pool.acquire(4));
  six.reset();
  EXPECT_EQ(pool.acquire(5).value().view().data, address);
  EXPECT_EQ(pool.acquire(5).value().view().size, 5);
  const auto whole = pool.acquire(10);
  EXPECT_EQ(whole.value().view().location, kPinned);
  EXPECT_FALSE(pool.acquire(1));
}

TEST_P(DeviceContract, ThePoolLendsABlockToOneThreadAtATime) {
  PinnedPool pool(*device, 64);
  std::vector<std::jthread> threads;
  for (const char mark : std::string("abcd")) {
    threads.emplace_back([&pool, mark] {
      for (std::size_t round = 0; round < 200; ++round) {
        const auto block = pool.acquire(1 + round % 16);
        const View view = block.value().view();
        std::fill(view.data, view.end(), mark);
        std::this_thread::yield();
        EXPECT_EQ(std::string(view.data, view.size), std::string(view.size, mark));
      }
    });
  }
}

TEST(PinnedPool, HasNoRoomWhenTheDeviceHasNone) {
  const auto device = make_simulated_device();
  MonitoredDevice failing(*device);
  failing.restart({{DeviceCall::kAllocation, 1}});
  PinnedPool pool(failing, 8);
  EXPECT_FALSE(pool.acquire(8));
  EXPECT_TRUE(pool.acquire(8));
}

TEST(SimulatedDevice, CopiesOnlyInWait) {
  const auto device = make_simulated_device();
  const Buffer fresh = *device->allocate(kGpu, 2);
  std::string host = "..";
  const auto stream = *device->create_stream();
  EXPECT_THAT(stream->copy(fresh.view(), writable_view_of(host)), IsOk());
  EXPECT_THAT((*device->create_stream())->wait(), IsOk());
  EXPECT_EQ(host, "..");
  EXPECT_THAT(stream->wait(), IsOk());
  EXPECT_EQ(host, "\xcd\xcd");
}

TEST(SimulatedDevice, ReportsMisuse) {
  const auto device = make_simulated_device();
  const Buffer kept = *device->allocate(kGpu, 2);
  {
    const auto stream = *device->create_stream();
    EXPECT_THAT(stream->copy(view_of("ab"), device->allocate(kGpu, 2)->view()), IsOk());
    EXPECT_THAT(stream->copy(view_of("ab"), kept.view()), IsOk());
    EXPECT_THAT(stream->copy(view_of("ab"), kept.view().subview(1, 2)), FailsWith("not within a live block"));
    EXPECT_THAT(stream->copy({"ab", 2, kPinned}, kept.view()), FailsWith("said to be in pinned"));
  }
  EXPECT_THAT(device->audit(), ElementsAre(HasSubstr("freed while a queued copy"), HasSubstr("nobody waited"),
                                           HasSubstr("never freed")));
}

TEST(SimulatedDeviceDeathTest, TheHostCannotTouchGpuMemory) {
  const auto device = make_simulated_device();
  const Buffer buffer = *device->allocate(kGpu, 1);
  EXPECT_DEATH(*static_cast<volatile char*>(buffer.view().data) = 1, "");
}

}  // namespace
}  // namespace oipcheck
