#include <random>

#include "backends/memory/recycling_device.h"
#include "backends/memory/testing.h"
#include "backends/models/test_batch.h"

namespace oipcheck::backends {
namespace {

using testing::IsEmpty;

class WholeBatch : public DeviceTest {
 protected:
  // Fails the first call of one kind, then the second, until the batch has no more. Returns the number of
  // runs in which a request failed.
  std::size_t sweep(const TestBatch& batch, DeviceCall call) {
    MonitoredDevice failing(*device);
    std::size_t failed_runs = 0;
    for (std::size_t nth = 1; !HasFailure(); ++nth) {
      SCOPED_TRACE(fmt::format("{} {} fails", name_of(call), nth));
      failing.restart({{call, nth}});
      const std::vector<std::string> errors = run_and_check(batch, *device, failing);
      EXPECT_THAT(device->audit(), IsEmpty());
      EXPECT_THAT(errors, testing::Each(testing::HasSubstr("injected fault")));
      if (!failing.unused_faults().empty()) break;
      // Only the pool can do without the block that it asked for.
      EXPECT_TRUE(!errors.empty() || (call == DeviceCall::kAllocation && batch.pool_bytes > 0));
      failed_runs += errors.empty() ? 0 : 1;
    }
    return failed_runs;
  }

  void sweep_all_options(DeviceCall call) {
    for (const CopyOptions& options : all_copy_options(16)) {
      for (const std::size_t pool_bytes : {0, 32, 4096}) {
        SCOPED_TRACE(testing::PrintToString(options) + fmt::format(", a pool of {}", pool_bytes));
        EXPECT_GE(sweep(mixed_batch(last_gpu(), options, pool_bytes), call), kTestTensors.size());
      }
    }
  }
};
OIP_RUN_ON_EVERY_DEVICE(WholeBatch);

TEST_P(WholeBatch, SurvivesEachAllocationFailing) { sweep_all_options(DeviceCall::kAllocation); }
TEST_P(WholeBatch, SurvivesEachCopyFailing) { sweep_all_options(DeviceCall::kCopy); }
TEST_P(WholeBatch, SurvivesEachWaitFailing) { sweep_all_options(DeviceCall::kWait); }

// Takes the engine's raw numbers, since the standard leaves distributions to each library.
class Dice {
 public:
  Dice(std::uint64_t seed, Location other_gpu) : engine_(seed), other_gpu_(other_gpu) {}

  std::size_t below(std::size_t limit) { return engine_() % limit; }
  std::size_t one_of(std::initializer_list<std::size_t> values) {
    return values.begin()[below(values.size())];
  }
  Location location() { return std::array{kCpu, kPinned, kGpu, other_gpu_}.at(below(4)); }

 private:
  std::mt19937_64 engine_;
  Location other_gpu_;
};

TestBatch random_batch(Dice& dice) {
  const std::size_t count = dice.below(16) == 0 ? 130 + dice.below(20) : 1 + dice.below(12);
  const std::size_t row_bytes =
      count > 100 ? 1 + dice.below(40) : dice.one_of({0, 1, 7, 16, 250, 4099, 17'000});
  const std::size_t scale = count * row_bytes + 8;
  const std::size_t chunk_bytes = dice.one_of({scale / 8 + dice.below(scale), CopyOptions().chunk_bytes});
  TestBatch batch{{dice.location(), dice.location(), kCpu, all_copy_options(chunk_bytes).at(dice.below(8))},
                  dice.one_of({0, dice.below(scale), dice.below(4 * scale), kDefaultPinnedPoolBytes})};
  // Long runs on one route are what gets merged, so half of the batches mostly keep to one memory.
  const std::size_t strays_in_eight = dice.one_of({1, 8});
  const auto place = [&, usual = dice.location()] {
    return dice.below(8) < strays_in_eight ? dice.location() : usual;
  };
  while (batch.requests.size() < count) {
    const auto rows = static_cast<std::int64_t>(1 + dice.below(3));
    TestRequest& request = batch.requests.emplace_back(test_request(rows, row_bytes, dice.below(1 << 30)));
    for (const Tensor& input : request.inputs) {
      InputParts& parts = request.memory.inputs.by_name[input.name];
      if (dice.below(3) == 0) parts.push_back({place(), dice.below(input.bytes.size() + 1)});
      for (std::size_t more = dice.one_of({1, 1, 2}); more > 0; --more) parts.push_back({place()});
      request.memory.outputs.by_name[input.name] = place();
    }
    if (dice.below(4) == 0) request.requested_outputs.emplace_back(kTestTensors.at(dice.below(3)));
  }
  return batch;
}

TEST_P(WholeBatch, RandomBatchesMatchAPlainJoinAndSplit) {
  for (std::uint64_t seed = 0; seed < 500 && !HasFailure(); ++seed) {
    SCOPED_TRACE(fmt::format("seed {}", seed));
    Dice dice(seed, last_gpu());
    EXPECT_THAT(run_and_check(random_batch(dice), *device, *device), IsEmpty());
    EXPECT_THAT(device->audit(), IsEmpty());
  }
}

TEST_P(WholeBatch, TheSteadyStateAllocatesNoPinnedOrGpuMemory) {
  MonitoredDevice watched(*device);
  RecyclingDevice recycling(watched);
  TestBatch batch = mixed_batch(last_gpu(), {}, 4096);
  for (TestRequest& request : batch.requests) {
    // The log does not tell pageable blocks from the others.
    if (request.memory.outputs.otherwise == kCpu) request.memory.outputs.otherwise = kPinned;
  }
  std::vector<std::size_t> allocations;
  for (int round = 0; round < 6; ++round) {
    watched.restart();
    EXPECT_THAT(run_and_check(batch, *device, recycling), IsEmpty());
    allocations.push_back(watched.log().allocations);
  }
  EXPECT_THAT(allocations, testing::ElementsAre(testing::Gt(20), testing::_, 0, 0, 0, 0));
}

}  // namespace
}  // namespace oipcheck::backends
