// Really moves more than 4 GiB, in about 9 GiB of memory. ci/full and ci/gpu run it; ctest does not.
#include "backends/batch/input_collector.h"
#include "backends/batch/output_responder.h"
#include "backends/memory/testing.h"

namespace oipcheck::backends {
namespace {

// One share is longer than 32 bits can count, and the next starts beyond them.
constexpr std::array<std::int64_t, 2> kRows{(std::int64_t{1} << 32) + 48, 1001};
constexpr std::int64_t kAllRows = kRows[0] + kRows[1];

// The tensor repeats a pattern of prime length, so that a byte from 4 GiB away is the wrong byte.
class HugeTensor : public DeviceTest {
 protected:
  Buffer filled(Location location, std::size_t start, std::size_t size) {
    Buffer buffer = *device->allocate(location, size);
    for (std::size_t at = 0; at < size; at += kPeriod) {
      const std::string_view part = pattern(start + at, size - at);
      EXPECT_THAT(copy_now(*device, view_of(part), buffer.view().subview(at, part.size())), IsOk());
    }
    return buffer;
  }

  void expect_pattern(ConstView view, std::size_t start, std::size_t size) {
    ASSERT_EQ(view.size, size);
    for (std::size_t at = 0; at < size; at += kPeriod) {
      const std::string_view part = pattern(start + at, size - at);
      ASSERT_TRUE(contents(*device, view.subview(at, part.size())) == part) << "from byte " << start + at;
    }
  }

 private:
  static constexpr std::size_t kPeriod = 16'777'213;

  std::string_view pattern(std::size_t start, std::size_t size) const {
    return std::string_view(twice_).substr(start % kPeriod, std::min(size, kPeriod));
  }

  std::string twice_ = noise(kPeriod) + noise(kPeriod);
};
OIP_RUN_ON_EVERY_DEVICE(HugeTensor);

TEST_P(HugeTensor, IsSplitByTheKernelAndThroughThePool) {
  const Buffer source = filled(kGpu, 0, kAllRows);
  PinnedPool pool(*device, kDefaultPinnedPoolBytes);
  const auto stream = device->create_stream();
  for (const Location granted : {kGpu, kCpu}) {
    const auto allocate = [&](const BufferRequest& asked) {
      return device->allocate(granted, asked.size_bytes);
    };
    const std::vector<ModelRequest> requests{{.rows = kRows[0], .allocate = allocate},
                                             {.rows = kRows[1], .allocate = allocate}};
    OutputResponder responder(requests, true, {*stream, pool});
    responder.add_output({"y", DataType::kUint8, {kAllRows}, source.view()});
    const auto responses = std::move(responder).finish();
    expect_pattern(responses[0]->outputs.at(0).buffer.view(), 0, kRows[0]);
    expect_pattern(responses[1]->outputs.at(0).buffer.view(), kRows[0], kRows[1]);
  }
}

TEST_P(HugeTensor, IsGatheredThroughThePool) {
  const Buffer first = filled(kCpu, 0, kRows[0]);
  const Buffer second = filled(kCpu, kRows[0], kRows[1]);
  const std::vector<ModelRequest> requests{
      {.rows = kRows[0], .inputs = {{"x", DataType::kUint8, {kRows[0]}, {first.view()}}}},
      {.rows = kRows[1], .inputs = {{"x", DataType::kUint8, {kRows[1]}, {second.view()}}}}};
  PinnedPool pool(*device, kDefaultPinnedPoolBytes);
  const auto stream = device->create_stream();
  const CollectedInputs collected = collect_inputs(requests, {kGpu}, *device, {*stream, pool});
  EXPECT_THAT(collected.statuses, testing::Each(IsOk()));
  expect_pattern(collected.tensors.at(0).buffer.view(), 0, kAllRows);
}

}  // namespace
}  // namespace oipcheck::backends
