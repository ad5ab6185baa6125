#include "backends/batch/input_collector.h"

#include "backends/memory/testing.h"

namespace oipcheck::backends {
namespace {

class Collector : public DeviceTest {
 protected:
  void TearDown() override {
    buffers_.clear();
    DeviceTest::TearDown();
  }

  void add(const Shape& shape, const std::vector<std::pair<std::string, Location>>& parts) {
    InputView input{"x", DataType::kInt16, shape};
    for (const auto& [bytes, location] : parts)
      input.buffers.push_back(buffers_.emplace_back(*place_bytes(*device, bytes, location)).view());
    requests_.push_back({.rows = shape[0], .inputs = {input}});
  }

  // "[SHAPE] BYTES", or each request's error.
  std::string collect(const CollectOptions& options, std::size_t pool_bytes = 64) {
    PinnedPool pool(*device, pool_bytes);
    const auto stream = device->create_stream();
    const CollectedInputs collected = collect_inputs(requests_, options, *device, {*stream, pool});
    std::vector<std::string> errors;
    errors.reserve(collected.statuses.size());
    for (const Status& status : collected.statuses) errors.push_back(status.ok() ? "ok" : status.message());
    if (!std::ranges::all_of(collected.statuses, &Status::ok)) return join(errors, "; ");
    const TensorView joined = collected.tensors.at(0).view();
    EXPECT_EQ(joined.memory.location, options.destination);
    return format_shape(joined.shape) + " " + contents(*device, joined.memory);
  }

 private:
  std::vector<Buffer> buffers_;
  std::vector<ModelRequest> requests_;
};
OIP_RUN_ON_EVERY_DEVICE(Collector);

TEST_P(Collector, JoinsBuffersFromAnyMixOfMemories) {
  add({1, 2}, {{"a", kGpu}, {"", kPinned}, {"bcd", kCpu}});
  add({2, 2}, {{"efg", kCpu}, {"hi", last_gpu()}, {"jkl", kPinned}});
  for (const Location destination : {kCpu, kPinned, kGpu, last_gpu()}) {
    for (const std::size_t pool_bytes : {0, 3, 64})
      EXPECT_EQ(collect({destination}, pool_bytes), "[3,2] abcdefghijkl");
  }
}

TEST_P(Collector, FlattensARaggedInput) {
  add({1, 1}, {{"ab", kGpu}});
  add({1, 0}, {});
  add({1, 2}, {{"cdef", kCpu}});
  EXPECT_EQ(collect({.destination = kGpu, .ragged_inputs = {"x"}}), "[3] abcdef");
}

TEST_P(Collector, BlamesOnlyTheRequestWhoseBuffersDoNotFitItsShape) {
  add({1, 2}, {{"ab", kCpu}, {"c", kGpu}});
  add({1, 2}, {{"defg", kCpu}});
  EXPECT_THAT(collect({kGpu}), testing::MatchesRegex("input 'x': .*needs 4 bytes, got 3; ok"));
}

}  // namespace
}  // namespace oipcheck::backends
