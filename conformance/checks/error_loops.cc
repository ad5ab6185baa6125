#include "conformance/checks/error_loops.h"

#include <cmath>

#include "backends/tensor/datatype.h"

// The loader picks the widest version that the processor has, before ThreadSanitizer would be ready for that.
#if defined(__x86_64__) && !defined(__clang__) && !defined(_GLIBCXX_TSAN)
#define OIP_WIDE_LOOP [[gnu::target_clones("avx2", "default"), gnu::flatten]]
#else
#define OIP_WIDE_LOOP
#endif

namespace oipcheck::conformance {
namespace {

template <typename T>
T element_of(std::string_view bytes, std::size_t position) {
  return load<T>({bytes.data() + position * sizeof(T), sizeof(T)});
}

template <typename Bits>
Bits largest_ulps_of(std::string_view expected, std::string_view actual, Bits exponent) {
  constexpr Bits kSign = Bits{1} << (sizeof(Bits) * 8 - 1);
  Bits largest = 0;
  for (std::size_t i = 0; i < expected.size() / sizeof(Bits); ++i) {
    const auto left = element_of<Bits>(expected, i);
    const auto right = element_of<Bits>(actual, i);
    // Without its sign, a float's bits count the values between it and zero.
    const auto left_steps = static_cast<Bits>(left & ~kSign);
    const auto right_steps = static_cast<Bits>(right & ~kSign);
    const Bits far = left_steps > right_steps ? left_steps : right_steps;
    const Bits near = left_steps > right_steps ? right_steps : left_steps;
    const auto across_zero = static_cast<Bits>((left ^ right) / kSign);
    const auto are_finite = static_cast<Bits>(far < exponent);
    const auto distance = static_cast<Bits>((far - near + across_zero * 2 * near) * are_finite);
    largest = distance > largest ? distance : largest;
  }
  return largest;
}

}  // namespace

OIP_WIDE_LOOP void widen_fp32(std::string_view bytes, std::span<double> values) {
#pragma omp simd
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = element_of<float>(bytes, i);
}

OIP_WIDE_LOOP void find_errors(std::span<const double> expected, std::span<const double> actual,
                               std::span<double> errors) {
#pragma omp simd
  for (std::size_t i = 0; i < errors.size(); ++i) {
    const double error = std::fabs(actual[i] - expected[i]);
    // The difference of two equal infinities is a NaN too.
    const double if_expected_is_nan = std::isnan(actual[i]) ? 0 : kIncomparable;
    const double if_not = std::isnan(actual[i]) ? kIncomparable : 0;
    const double if_error_is_nan = std::isnan(expected[i]) ? if_expected_is_nan : if_not;
    errors[i] = std::isnan(error) ? if_error_is_nan : error;
  }
}

OIP_WIDE_LOOP void find_failures(const PairBlock& block, double abs, double rel, std::span<double> failures) {
  constexpr double kLargest = std::numeric_limits<double>::max();
  const std::span<const double> expected = block.expected;
  const std::span<const double> errors = block.error;
#pragma omp simd
  for (std::size_t i = 0; i < failures.size(); ++i) {
    // Beside an expected NaN or infinity, the error is zero or infinite.
    const double limit = abs + rel * std::fabs(expected[i]);
    const double finite_limit = limit < kLargest ? limit : kLargest;
    const double error = errors[i];
    failures[i] = error <= finite_limit ? kHolds : error;
  }
}

OIP_WIDE_LOOP std::size_t count_failures(std::span<const double> failures) {
  std::size_t count = 0;
  for (const double error : failures) count += error >= 0 ? 1 : 0;
  return count;
}

OIP_WIDE_LOOP double largest_of(std::span<const double> values) {
  double largest = kHolds;
#pragma omp simd reduction(max : largest)
  // NOLINTNEXTLINE(modernize-loop-convert): OpenMP needs the index.
  for (std::size_t i = 0; i < values.size(); ++i) largest = values[i] > largest ? values[i] : largest;
  return largest;
}

OIP_WIDE_LOOP ErrorSizes sizes_of(const PairBlock& block, double share) {
  const std::span<const double> expected = block.expected;
  const std::span<const double> errors = block.error;
  double sum = 0;
  double largest = 0;
  double largest_excess = 0;
#pragma omp simd reduction(+ : sum) reduction(max : largest, largest_excess)
  for (std::size_t i = 0; i < errors.size(); ++i) {
    const double any_error = errors[i];
    const double error = any_error < kIncomparable ? any_error : 0;
    const double excess = error - share * std::fabs(expected[i]);
    sum += error;
    largest = error > largest ? error : largest;
    largest_excess = excess > largest_excess ? excess : largest_excess;
  }
  return {sum, largest, largest_excess};
}

OIP_WIDE_LOOP Products products_of(const PairBlock& block) {
  const std::span<const double> expected = block.expected;
  const std::span<const double> actual = block.actual;
  double mixed = 0;
  double of_expected = 0;
  double of_actual = 0;
#pragma omp simd reduction(+ : mixed, of_expected, of_actual)
  for (std::size_t i = 0; i < expected.size(); ++i) {
    mixed += expected[i] * actual[i];
    of_expected += expected[i] * expected[i];
    of_actual += actual[i] * actual[i];
  }
  return {mixed, of_expected, of_actual};
}

OIP_WIDE_LOOP std::uint64_t largest_ulps_between(std::string_view expected, std::string_view actual,
                                                 std::size_t width, std::uint64_t exponent) {
  if (width == sizeof(std::uint16_t))
    return largest_ulps_of(expected, actual, static_cast<std::uint16_t>(exponent));
  if (width == sizeof(std::uint32_t))
    return largest_ulps_of(expected, actual, static_cast<std::uint32_t>(exponent));
  return largest_ulps_of(expected, actual, exponent);
}

}  // namespace oipcheck::conformance
