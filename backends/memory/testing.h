#pragma once

#include <iostream>

#include "backends/cudart/stand_in.h"
#include "backends/memory/cuda_device.h"
#include "backends/memory/placed_tensor.h"
#include "backends/memory/simulated_device.h"
#include "backends/memory/stand_in_device.h"
#include "backends/tensor/testing.h"

// For tests only.
namespace oipcheck::backends {

// Returns the GPUs, or else the same code on the stand-in, unless the build requires a GPU.
inline Result<std::unique_ptr<Device>> make_cuda_device_for_tests() {
  auto gpus = make_cuda_device();
  if (gpus.ok() || std::getenv("OIPCHECK_REQUIRE_GPU") != nullptr || OIPCHECK_REQUIRE_GPU) return gpus;
  std::cout << "This test runs on the stand-in for the CUDA runtime, since there is "
            << gpus.status().message() << '\n';
  return make_stand_in_device();
}

// Notes every call of the stand-in for as long as it lives, and makes one of them fail.
class CudaCallLog final : public CudaListener {
 public:
  explicit CudaCallLog(std::size_t failing_call = 0, int error = 999)
      : failing_call_(failing_call), error_(error) {
    (*load_cuda_stand_in())->listen(this);
  }
  ~CudaCallLog() override { (*load_cuda_stand_in())->listen(nullptr); }

  int on_call(std::string_view name) override {
    calls.emplace_back(name);
    return calls.size() == failing_call_ ? error_ : 0;
  }
  void on_misuse(const CudaReport& report) override { ADD_FAILURE() << report.text; }
  void on_unsupported(const std::string& text) override { ADD_FAILURE() << text; }
  void on_kernel(const std::string& /*name*/, bool /*is_running*/) override {}

  std::vector<std::string> calls;

 private:
  std::size_t failing_call_;
  int error_;
};

// A suite that runs on every device, and audits the device after each test.
class DeviceTest : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    auto opened = GetParam() == "sim" ? make_simulated_device() : make_cuda_device_for_tests();
    if (!opened.ok() && !OIPCHECK_HAS_CUDA && !OIPCHECK_REQUIRE_GPU)
      GTEST_SKIP() << opened.status().message();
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

#define OIP_RUN_ON_EVERY_DEVICE(Suite)                                     \
  INSTANTIATE_TEST_SUITE_P(Devices, Suite, testing::Values("sim", "cuda"), \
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
