// These kernels are for the tests, which compare what they give under the interpreter with what the same
// source gives on the CPU.
#pragma once

#include <cuda_runtime_api.h>

#include <cmath>
#include <cstdint>

namespace oipcheck::backends::test_kernels {

inline constexpr int kIntegerFunctions = 24;
inline constexpr int kExactFloatFunctions = 13;
inline constexpr int kFloatFunctions = kExactFloatFunctions + 9;

// The divisors are odd, and the shifts short, so that C++ defines every result.
template <typename Signed, typename Unsigned>
__host__ __device__ Unsigned integer_function(int which, Unsigned left, Unsigned right) {
  const auto first = static_cast<Signed>(left);
  const auto second = static_cast<Signed>(right);
  const unsigned count = right % (8 * sizeof(Unsigned));
  const auto divisor = static_cast<Signed>((second | 1) == -1 ? 3 : second | 1);
  const Unsigned results[kIntegerFunctions]{Unsigned(left + right),
                                            Unsigned(left - right),
                                            Unsigned(std::uint64_t{left} * right),
                                            Unsigned(left / (right | 1)),
                                            Unsigned(left % (right | 1)),
                                            Unsigned(first / divisor),
                                            Unsigned(first % divisor),
                                            Unsigned(left / 7),
                                            Unsigned(first / 7),
                                            Unsigned(first % 10),
                                            Unsigned(left << count),
                                            Unsigned(left >> count),
                                            Unsigned(first >> count),
                                            Unsigned(first < second ? first : second),
                                            left < right ? right : left,
                                            Unsigned(first < 0 ? 0 - left : left),
                                            Unsigned((left & right) ^ ~left),
                                            Unsigned(left >> 3 & 0x1f),
                                            Unsigned(static_cast<std::int8_t>(left)),
                                            Unsigned(left << 3 | left >> (8 * sizeof left - 3)),
                                            Unsigned(first <= second),
                                            Unsigned(left > right && first != 0),
                                            Unsigned(static_cast<float>(first) > static_cast<float>(right)),
                                            Unsigned(static_cast<std::int16_t>(right) * 3)};
  return results[which];
}

// The first kExactFloatFunctions round correctly. The others come from CUDA's library.
template <typename Real>
__host__ __device__ Real float_function(int which, Real left, Real right) {
  const Real size = std::fabs(left);
  const Real results[kFloatFunctions]{left + right,
                                      left - right,
                                      left * right,
                                      left / right,
                                      std::fma(left, right, left),
                                      std::sqrt(size),
                                      std::fmin(left, right),
                                      std::floor(left),
                                      std::rint(left),
                                      std::round(left),
                                      std::copysign(left, right),
                                      Real(static_cast<int>(left)),
                                      left > right ? left : -right,
                                      std::exp(left),
                                      std::log(size),
                                      std::tanh(left),
                                      std::erf(left),
                                      std::sin(left),
                                      std::cos(left),
                                      std::pow(size, right / 8),
                                      std::atan2(left, right),
                                      std::fmod(left, right)};
  return results[which];
}

// Each of these fills results[i * functions + which] from left[i] and right[i], on the default stream.
template <typename Signed, typename Unsigned>
cudaError_t apply_integer_functions(const Unsigned* left, const Unsigned* right, Unsigned* results,
                                    int count);
template <typename Real>
cudaError_t apply_float_functions(const Real* left, const Real* right, Real* results, int count);

// Turns each pair of floats into two FP16 values, doubles those, and adds the bias that set_bias() has set.
cudaError_t double_as_halves(const float* values, std::uint32_t* pairs, int pair_count);
cudaError_t set_bias(float value);

// Each thread of a grid of 2 x 3 blocks of 4 x 1 x 5 threads adds its number to the sum.
cudaError_t sum_thread_numbers(unsigned* sum, cudaStream_t stream);

}  // namespace oipcheck::backends::test_kernels
