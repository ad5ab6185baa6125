#pragma once

#include "backends/memory/cuda_device.h"
#include "backends/memory/simulated_device.h"
#include "backends/tensor/testing.h"

// For tests only.
namespace oipcheck {

// A suite that runs on the simulated device and on CUDA, and audits the device after each test.
class DeviceTest : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    auto opened = GetParam() == "cuda" ? make_cuda_device() : make_simulated_device();
    if (!opened.ok() && !OIPCHECK_REQUIRE_GPU) GTEST_SKIP() << opened.status().message();
    ASSERT_THAT(opened, IsOk());
    device = *std::move(opened);
  }

  void TearDown() override {
    if (device) {
      EXPECT_THAT(device->audit(), testing::IsEmpty());
    }
  }

  std::unique_ptr<Device> device;
};

#define OIP_RUN_ON_EVERY_DEVICE(Suite)                                     \
  INSTANTIATE_TEST_SUITE_P(Devices, Suite, testing::Values("sim", "cuda"), \
                           [](const auto& test) { return test.param; })

// Passes everything on but wait(): code that uses it behaves as if it had left its wait out.
class StreamWithoutWait final : public Stream {
 public:
  explicit StreamWithoutWait(Stream& inner) : inner_(inner) {}
  Status wait() override { return {}; }

 private:
  Status start_copy(ConstView from, View to) override { return inner_.copy(from, to); }
  Stream& inner_;
};

}  // namespace oipcheck
