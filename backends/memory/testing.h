#pragma once

#include "backends/memory/cuda_device.h"
#include "backends/memory/placed_tensor.h"
#include "backends/memory/simulated_device.h"
#include "backends/tensor/testing.h"

// For tests only.
namespace oipcheck::backends {

// Any name but "sim" opens the CUDA device. A main() that links another runtime renames it.
inline std::vector<std::string> devices_under_test{"sim", "cuda"};

// A suite that runs on every device, and audits the device after each test.
class DeviceTest : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    auto opened = GetParam() == "sim" ? make_simulated_device() : make_cuda_device();
    if (!opened.ok() && !OIPCHECK_REQUIRE_GPU) GTEST_SKIP() << opened.status().message();
    ASSERT_THAT(opened, IsOk());
    device = *std::move(opened);
  }

  void TearDown() override {
    if (device) {
      EXPECT_THAT(device->audit(), testing::IsEmpty());
    }
  }

  // The first, if there is only one.
  Location last_gpu() const { return {MemoryType::kGpu, device->gpu_count() - 1}; }

  std::unique_ptr<Device> device;
};

#define OIP_RUN_ON_EVERY_DEVICE(Suite)                                                                  \
  INSTANTIATE_TEST_SUITE_P(Devices, Suite, testing::ValuesIn(::oipcheck::backends::devices_under_test), \
                           [](const auto& test) { return test.param; })

inline std::string contents(Device& device, ConstView view) { return fetch(device, {.memory = view})->bytes; }

// Bytes that differ from their neighbours at every distance that a wrong offset is likely to have.
inline std::string noise(std::size_t size, std::uint64_t seed = 0) {
  std::string bytes;
  for (std::uint64_t state = seed; bytes.size() < size;) {
    state = state * 6364136223846793005U + 1442695040888963407U;
    store(static_cast<std::uint32_t>(state >> 32), bytes);
  }
  bytes.resize(size);
  return bytes;
}

}  // namespace oipcheck::backends
