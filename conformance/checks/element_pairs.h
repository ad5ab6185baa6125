#pragma once

// Two tensors side by side, as numbers and the errors between them. Whatever their datatype, they are read as
// doubles and a block at a time, so that one loop serves all and stays in the cache.

#include <cmath>
#include <limits>
#include <span>
#include <vector>

#include "conformance/checks/error_loops.h"
#include "fixtures/format/expected_tensor.h"

namespace oipcheck::conformance {

class ElementPairs {
 public:
  static constexpr std::size_t kBlockSize = 512;

  // The tensors must outlive it, have as many elements, and have one datatype unless both are floats. Under a
  // tolerance for numbers, a BYTES element is a class with its score.
  ElementPairs(const Tensor& expected, const Tensor& actual,
               const std::optional<fixtures::Tolerance>& tolerance);

  std::size_t count() const { return count_; }
  bool are_numbers() const { return are_classes_ || is_float(datatype_) || is_integer(datatype_); }
  bool are_integers() const { return is_integer(datatype_); }
  bool are_classes() const { return are_classes_; }

  // The result is valid until the next call, and ends early at the end of the tensors.
  PairBlock read(std::size_t start, std::size_t size = kBlockSize);

  // Gives the error of each element of the block that is beyond the tolerance or, with none, has other bytes.
  // Any other has kHolds. The result is valid until the next call.
  std::span<const double> failures_in(const PairBlock& block);

  std::string_view expected_at(std::size_t position) const {
    return element_at(expected_, expected_texts_, position);
  }
  std::string_view actual_at(std::size_t position) const {
    return element_at(actual_, actual_texts_, position);
  }

  // Returns nothing unless both are floats of one width. It passes over elements that are not finite.
  std::optional<std::uint64_t> largest_ulps(const PairBlock& block) const;

 private:
  static std::string_view element_at(const Tensor& tensor, const std::vector<std::string_view>& texts,
                                     std::size_t position);
  std::uint64_t ulps_between(double expected, double actual) const;
  void read_texts(std::size_t start);

  const Tensor& expected_;
  const Tensor& actual_;
  const std::size_t count_;
  DataType datatype_;  // Of two floats, this is the narrower.
  bool is_tolerant_;
  bool are_classes_ = false;
  double abs_ = 0;
  double rel_ = 0;
  std::optional<std::uint64_t> ulp_;
  std::uint64_t exponent_bits_ = 0;
  std::vector<std::string_view> expected_texts_;
  std::vector<std::string_view> actual_texts_;
  std::vector<double> expected_values_;
  std::vector<double> actual_values_;
  std::vector<double> errors_;
  std::vector<double> failures_;
};

// Sums up the cosine between two vectors. It passes over a NaN or an infinity that both have in one place.
template <typename Real>
class Cosine {
 public:
  void add(const PairBlock& block) {
    for (std::size_t i = 0; i < block.error.size(); ++i) {
      if (block.error[i] == kIncomparable) {
        has_no_value_ = true;
      } else if (std::isfinite(block.expected[i])) {
        const Real expected = block.expected[i];
        const Real actual = block.actual[i];
        add(expected * actual, expected * expected, actual * actual);
      }
    }
  }

  // Adds what elements that are all finite come to.
  void add(Real product, Real expected_square, Real actual_square) {
    product_ += product;
    expected_square_ += expected_square;
    actual_square_ += actual_square;
  }

  // This is a quick test, which takes no square root. It may say no although the value is that large.
  bool is_surely_above(Real least) const {
    return product_ > 0 && product_ * product_ > least * least * expected_square_ * actual_square_;
  }

  // It is 1 between two vectors of zeros, and 0 if only one is such.
  double value() const {
    if (has_no_value_) return std::numeric_limits<double>::quiet_NaN();
    if (expected_square_ == 0 || actual_square_ == 0) return expected_square_ == actual_square_ ? 1 : 0;
    const long double squares = static_cast<long double>(expected_square_) * actual_square_;
    return static_cast<double>(product_ / std::sqrt(squares));
  }

 private:
  Real product_ = 0;
  Real expected_square_ = 0;
  Real actual_square_ = 0;
  bool has_no_value_ = false;
};

}  // namespace oipcheck::conformance
