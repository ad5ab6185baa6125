#pragma once

// How wrong a tensor is. The reports put these figures into words, JSON and pictures.

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace oipcheck::conformance {

// The tensor as a picture, with its last axis across and all others down. A cell holds the largest error
// within it.
struct ErrorMap {
  std::size_t rows_per_cell = 1;
  std::size_t columns_per_cell = 1;
  std::size_t columns = 1;  // This is the size of the last axis.
  std::vector<double> cells;

  // This counts cells.
  std::size_t width() const { return (columns - 1) / columns_per_cell + 1; }
};

// The first bin counts the elements with no error, and the last those that are incomparable. Between them,
// each has the errors from a power of ten up to the next. The lowest and the highest of these also take all
// beyond them.
inline constexpr int kLowestDecade = -16;
inline constexpr int kHighestDecade = 15;
using ErrorHistogram = std::array<std::size_t, kHighestDecade - kLowestDecade + 3>;

inline constexpr std::size_t kMaxRowsNamed = 10'000;

struct TensorErrors {
  std::string tensor;
  std::size_t count = 0;
  std::size_t differing = 0;  // So many elements are beyond the tolerance.
  std::size_t incomparable =
      0;             // Texts that differ, or a number and a NaN. The figures below leave them out.
  double share = 0;  // So much of the elements, or of the rows, holds.
  // These lie along the first axis, and are the first that hold an element which fails.
  std::vector<std::size_t> failing_rows;
  std::size_t failing_row_count = 0;

  bool are_numbers = false;
  double largest = 0;
  double mean = 0;
  std::optional<double> largest_relative;  // There is none if an expected zero was missed.
  std::optional<std::uint64_t> largest_ulps;
  std::optional<double> cosine;
  std::optional<double> lowest_row_cosine;

  ErrorHistogram histogram{};
  ErrorMap map;
};

// Each of these would let the whole tensor pass by itself, and `share` would beside the present tolerance.
// They are the tightest with three digits, as keys and values of a fixture's `tolerance`.
std::vector<std::pair<std::string, std::string>> tolerances_that_would_pass(const TensorErrors& errors);

// Returns the lines that follow the list of the worst elements.
std::vector<std::string> describe_errors(const TensorErrors& errors);

// Returns the nearest number with three digits that is no smaller.
double rounded_up(double value);

}  // namespace oipcheck::conformance
