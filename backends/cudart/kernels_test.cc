// Kernels that nvcc has compiled run on the stand-in.
#include <gmock/gmock.h>

#include <limits>
#include <random>

#include "backends/cudart/test_kernels.h"
#include "backends/cudart/testing.h"

namespace oipcheck::backends {
namespace {

using namespace test_kernels;

template <typename Signed>
void check_integer_functions() {
  using Unsigned = std::make_unsigned_t<Signed>;
  using Limits = std::numeric_limits<Signed>;
  std::mt19937_64 random(1);
  std::vector<Unsigned> values{0, 1, 2, Unsigned(-1), Unsigned(Limits::min()), Unsigned(Limits::max())};
  while (values.size() < 20) values.push_back(static_cast<Unsigned>(random() >> random() % 64) * 37);
  std::vector<Unsigned> left;
  std::vector<Unsigned> right;
  for (const Unsigned first : values) {
    left.insert(left.end(), values.size(), first);
    right.insert(right.end(), values.begin(), values.end());
  }
  const CudaArray<Unsigned> lefts(left);
  const CudaArray<Unsigned> rights(right);
  const CudaArray<Unsigned> results{std::vector<Unsigned>(left.size() * kIntegerFunctions)};
  EXPECT_CUDA(apply_integer_functions<Signed>(lefts.data(), rights.data(), results.data(),
                                              static_cast<int>(left.size())));
  const std::vector<Unsigned> got = results.download();
  for (std::size_t i = 0; i < got.size(); ++i) {
    const std::size_t pair = i / kIntegerFunctions;
    const auto which = static_cast<int>(i % kIntegerFunctions);
    ASSERT_EQ(got[i], integer_function<Signed>(which, left[pair], right[pair]))
        << "function " << which << " of " << +left[pair] << " and " << +right[pair];
  }
}

TEST(StandInKernels, ComputeIntegersAsTheCpuDoes) {
  check_integer_functions<std::int8_t>();
  check_integer_functions<std::int16_t>();
  check_integer_functions<std::int32_t>();
  check_integer_functions<std::int64_t>();
}

template <typename Real>
void check_float_functions() {
  // CUDA's manual allows the worst of these functions 4 units in the last place, and the C library has 1.
  constexpr Real kTolerance = 5 * std::numeric_limits<Real>::epsilon();
  std::mt19937 random(1);
  std::uniform_real_distribution<Real> draw(-20, 20);
  std::vector<Real> left{0.5, 1.5, -2.5, 3};
  std::vector<Real> right{-0.25, 1.5, 7, -3};
  while (left.size() < 300) {
    left.push_back(draw(random));
    right.push_back(draw(random));
  }
  const CudaArray<Real> lefts(left);
  const CudaArray<Real> rights(right);
  const CudaArray<Real> results{std::vector<Real>(left.size() * kFloatFunctions)};
  EXPECT_CUDA(
      apply_float_functions(lefts.data(), rights.data(), results.data(), static_cast<int>(left.size())));
  const std::vector<Real> got = results.download();
  for (std::size_t i = 0; i < got.size(); ++i) {
    const std::size_t pair = i / kFloatFunctions;
    const auto which = static_cast<int>(i % kFloatFunctions);
    const Real expected = float_function(which, left[pair], right[pair]);
    ASSERT_NEAR(got[i], expected, which < kExactFloatFunctions ? 0 : kTolerance * std::abs(expected))
        << "function " << which << " of " << left[pair] << " and " << right[pair];
  }
}

TEST(StandInKernels, ComputeFloatsAsTheCpuDoes) {
  check_float_functions<float>();
  check_float_functions<double>();
}

TEST(StandInKernels, HaveHalvesCallsAndConstants) {
  const CudaArray<float> values({1, -0.75F});
  const CudaArray<std::uint32_t> pairs({0});
  // In FP16, 102 is 0x5660 and 98.5 is 0x5628. Then 2.5 is 0x4100 and -1 is 0xbc00.
  EXPECT_CUDA(double_as_halves(values.data(), pairs.data(), 1));
  EXPECT_EQ(pairs.download().front(), 0x5628'5660);
  EXPECT_CUDA(set_bias(0.5F));
  EXPECT_CUDA(double_as_halves(values.data(), pairs.data(), 1));
  EXPECT_EQ(pairs.download().front(), 0xbc00'4100);
}

TEST(StandInKernels, RunEachThreadOfAGridOnce) {
  const CudaArray<unsigned> sum({0});
  EXPECT_CUDA(sum_thread_numbers(sum.data(), nullptr));
  EXPECT_EQ(sum.download().front(), 119 * 120 / 2);
}

TEST(StandInKernels, ReachAnotherGpuOnlyWithPeerAccess) {
  const CudaArray<unsigned> sum({0});
  const auto launch_from_the_second_gpu = [&] {
    EXPECT_CUDA(cudaSetDevice(1));
    EXPECT_CUDA(sum_thread_numbers(sum.data(), nullptr));
    return cudaDeviceSynchronize();
  };
  EXPECT_EXIT(std::_Exit(launch_from_the_second_gpu() == cudaErrorIllegalAddress ? 0 : 1),
              testing::ExitedWithCode(0),
              "runs on GPU 1 and writes the block of gpu memory from cudaMalloc in .*, with no peer access");
  EXPECT_CUDA(cudaSetDevice(1));
  EXPECT_CUDA(cudaDeviceEnablePeerAccess(0, 0));
  EXPECT_CUDA(launch_from_the_second_gpu());
  EXPECT_CUDA(cudaDeviceDisablePeerAccess(0));
  EXPECT_CUDA(cudaSetDevice(0));
}

TEST(StandInKernels, AFaultFailsEveryLaterCall) {
  const auto count_sticky_errors = [] {
    unsigned pageable = 0;
    void* address = nullptr;
    const bool launched = sum_thread_numbers(&pageable, nullptr) == cudaSuccess;
    const std::array results{cudaDeviceSynchronize(), cudaGetLastError(), cudaGetLastError(),
                             cudaMalloc(&address, 1)};
    return launched ? static_cast<int>(std::ranges::count(results, cudaErrorIllegalAddress)) : 0;
  };
  EXPECT_EXIT(std::_Exit(count_sticky_errors()), testing::ExitedWithCode(4),
              "thread \\(3,0,4\\) of block \\(1,2,0\\) writes an address that is in no block");
}

TEST(StandInKernels, RefuseABlockThatIsTooLarge) {
  EXPECT_EQ(double_as_halves(nullptr, nullptr, 1025), cudaErrorInvalidConfiguration);
  EXPECT_EQ(double_as_halves(nullptr, nullptr, 0), cudaErrorInvalidConfiguration);
  EXPECT_CUDA(cudaGetLastError());
}

}  // namespace
}  // namespace oipcheck::backends
