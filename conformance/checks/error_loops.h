#pragma once

// The loops in which the comparison of large tensors spends its time. None has a branch, so that the compiler
// can do several elements at once, and all spans of one call have the same size.

#include <cstdint>
#include <limits>
#include <span>
#include <string_view>

namespace oipcheck::conformance {

// This is the error between two elements that no tolerance brings together: a number and a NaN, or two texts.
inline constexpr double kIncomparable = std::numeric_limits<double>::infinity();
// This stands in the place of the error of an element that is within the tolerance.
inline constexpr double kHolds = -1;

struct PairBlock {
  std::size_t start = 0;  // This is the position of its first element.
  std::span<const double> expected;
  std::span<const double> actual;
  std::span<const double> error;  // An error is absolute, and zero between two NaNs or two equal infinities.

  PairBlock part(std::size_t offset, std::size_t size) const {
    return {start + offset, expected.subspan(offset, size), actual.subspan(offset, size),
            error.subspan(offset, size)};
  }
};

void widen_fp32(std::string_view bytes, std::span<double> values);
void find_errors(std::span<const double> expected, std::span<const double> actual, std::span<double> errors);

// Copies each error that is beyond abs + rel * |expected|, and writes kHolds for any other.
void find_failures(const PairBlock& block, double abs, double rel, std::span<double> failures);
std::size_t count_failures(std::span<const double> failures);
double largest_of(std::span<const double> values);

// These leave out the incomparable elements.
struct ErrorSizes {
  double sum = 0;
  double largest = 0;
  double largest_excess = 0;  // This is above zero if an error is beyond the share of its expected value.
};
ErrorSizes sizes_of(const PairBlock& block, double share);

// A sum is not finite if an element is not.
struct Products {
  double mixed = 0;
  double expected = 0;
  double actual = 0;
};
Products products_of(const PairBlock& block);

// Returns the largest count of representable values between two floats of `width` bytes. It passes over those
// that have every bit of `exponent` set, which are not finite. Both zeros are one value.
std::uint64_t largest_ulps_between(std::string_view expected, std::string_view actual, std::size_t width,
                                   std::uint64_t exponent);

}  // namespace oipcheck::conformance
