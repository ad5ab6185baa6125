// What every device must do.
#include <thread>

#include "backends/memory/copy_kernel.h"
#include "backends/memory/monitored_device.h"
#include "backends/memory/recycling_device.h"
#include "backends/memory/testing.h"

namespace oipcheck::backends {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

class DeviceContract : public DeviceTest {};
OIP_RUN_ON_EVERY_DEVICE(DeviceContract);

TEST_P(DeviceContract, CopiesPartsBetweenEveryPairOfMemories) {
  for (const Location from : {kCpu, kPinned, kGpu, last_gpu()}) {
    for (const Location to : {kCpu, kPinned, kGpu, last_gpu()}) {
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
  const Buffer second = *device->allocate(last_gpu(), 2);
  std::string result = "..";
  const auto stream = device->create_stream();
  EXPECT_THAT(stream->copy(view_of("ab"), first.view()), IsOk());
  EXPECT_THAT(stream->copy(first.view(), second.view()), IsOk());
  EXPECT_THAT(stream->copy(view_of("xy"), first.view()), IsOk());
  EXPECT_THAT(stream->copy(second.view(), writable_view_of(result)), IsOk());
  EXPECT_THAT(stream->wait(), IsOk());
  EXPECT_EQ(result, "ab");
}

TEST_P(DeviceContract, TheQueueKeepsItsOrderAcrossGpusKernelsAndHostFunctions) {
  const Buffer pinned = *device->allocate(kPinned, 6);
  const Buffer first = *device->allocate(kGpu, 2);
  const Buffer last = *device->allocate(last_gpu(), 2);
  const auto slot = [&](std::size_t index) { return pinned.view().subview(2 * index, 2); };
  std::string result = "..";
  const std::vector<std::pair<CopyMethod, Copy>> relay{
      {CopyMethod::kHostFunction, {view_of("ab"), slot(0)}},
      {CopyMethod::kKernel, {slot(0), last.view()}},
      {CopyMethod::kDma, {last.view(), slot(1)}},
      {CopyMethod::kDma, {slot(1), first.view()}},
      {CopyMethod::kKernel, {first.view(), slot(2)}},
      {CopyMethod::kHostFunction, {slot(2), writable_view_of(result)}}};
  const auto stream = device->create_stream();
  for (const auto& [method, copy] : relay) EXPECT_THAT(stream->submit(method, {&copy, 1}), IsOk());
  EXPECT_THAT(stream->wait(), IsOk());
  EXPECT_EQ(result, "ab");
}

TEST_P(DeviceContract, AMarkCoversAllThatWasQueuedBeforeIt) {
  const Buffer first = *place_bytes(*device, "ab", kGpu);
  const Buffer last = *place_bytes(*device, "cd", last_gpu());
  const Buffer pinned = *place_bytes(*device, "....", kPinned);
  const auto stream = device->create_stream();
  EXPECT_THAT(stream->wait_for(*stream->mark()), IsOk());
  EXPECT_THAT(stream->copy(first.view(), pinned.view().subview(0, 2)), IsOk());
  const Mark early = *stream->mark();
  EXPECT_THAT(stream->copy(last.view(), pinned.view().subview(2, 2)), IsOk());
  const Mark late = *stream->mark();
  EXPECT_THAT(stream->wait_for(early), IsOk());
  EXPECT_EQ(std::string(pinned.view().data, 2), "ab");
  EXPECT_THAT(stream->wait_for(late), IsOk());
  EXPECT_EQ(std::string(pinned.view().data, 4), "abcd");
  EXPECT_THAT(stream->wait_for(early), IsOk());
}

// Each launch is full, and has every pair of offsets from a word boundary for one size.
TEST_P(DeviceContract, TheKernelCopiesAtEveryAlignmentAndNoByteMore) {
  for (const auto& [from, to] : {std::pair(kGpu, kGpu), {last_gpu(), kPinned}, {kPinned, last_gpu()}}) {
    for (const std::size_t size : {1U, 15U, 33U, kTileBytes + 17}) {
      const std::size_t stride = (size / 16 + 3) * 16;
      const std::string data = noise(stride);
      std::string right(stride * kMaxKernelCopies, '.');
      const Buffer source = *place_bytes(*device, data, from);
      const Buffer target = *place_bytes(*device, right, to);
      std::vector<Copy> copies;
      for (std::size_t i = 0; i < kMaxKernelCopies; ++i) {
        const std::size_t at = i * stride + i / 16;
        copies.push_back({source.view().subview(i % 16, size), target.view().subview(at, size)});
        right.replace(at, size, data, i % 16, size);
      }
      const auto stream = device->create_stream();
      EXPECT_THAT(stream->submit(CopyMethod::kKernel, copies), IsOk());
      EXPECT_THAT(stream->wait(), IsOk());
      EXPECT_TRUE(contents(*device, target.view()) == right) << size << " bytes to " << name_of(to);
    }
  }
}

TEST_P(DeviceContract, RefusesAMethodThatCannotServeTheRoute) {
  const Buffer gpu = *device->allocate(kGpu, 2);
  const Copy upload{view_of("ab"), gpu.view()};
  const auto stream = device->create_stream();
  EXPECT_THAT(stream->submit(CopyMethod::kKernel, {&upload, 1}),
              FailsWith("kernel cannot copy 1 piece from cpu to gpu"));
  EXPECT_THAT(stream->submit(CopyMethod::kMemcpy, {&upload, 1}), FailsWith("memcpy cannot"));
  EXPECT_THAT(stream->submit(CopyMethod::kDma, std::vector{upload, upload}), FailsWith("2 pieces"));
}

TEST_P(DeviceContract, NoQueuedCopyRunsAfterAnInjectedWaitFailure) {
  MonitoredDevice failing(*device);
  failing.restart({{DeviceCall::kWait, 1}});
  const Buffer gpu = *place_bytes(*device, "ab", kGpu);
  std::string host = "..";
  const auto stream = failing.create_stream();
  EXPECT_THAT(stream->copy(gpu.view(), writable_view_of(host)), IsOk());
  EXPECT_THAT(stream->wait(), FailsWith("injected fault: wait 1 failed"));
  EXPECT_THAT(stream->wait(), IsOk());
  EXPECT_EQ(host, "..");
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

TEST_P(DeviceContract, ThePoolHasNoRoomWhenTheDeviceHasNone) {
  MonitoredDevice failing(*device);
  failing.restart({{DeviceCall::kAllocation, 1}});
  PinnedPool pool(failing, 8);
  EXPECT_FALSE(pool.acquire(8));
  EXPECT_TRUE(pool.acquire(8));
}

TEST_P(DeviceContract, ARecyclingDeviceStillGrantsMoreThanItKeeps) {
  MonitoredDevice watched(*device);
  RecyclingDevice recycling(watched, 8);
  for (const std::size_t size : {8, 8, 9, 9})
    EXPECT_EQ(recycling.allocate(last_gpu(), size)->view().location, last_gpu());
  EXPECT_EQ(watched.log().allocations, 3);
}

}  // namespace
}  // namespace oipcheck::backends
