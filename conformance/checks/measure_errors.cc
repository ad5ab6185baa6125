#include "conformance/checks/measure_errors.h"

#include <bit>

#include "backends/tensor/text.h"

namespace oipcheck::conformance {
namespace {

constexpr std::size_t kMaxMapWidth = 64;
constexpr std::size_t kMaxMapHeight = 32;

// Finds an error's bin with no logarithm. Between two powers of two lies at most one power of ten.
class Bins {
 public:
  Bins() {
    std::vector<double> starts{
        std::numeric_limits<double>::denorm_min()};  // These are of the bins after the first.
    for (int decade = kLowestDecade + 1; decade <= kHighestDecade; ++decade)
      starts.push_back(*parse_number<double>(fmt::format("1e{}", decade)));
    starts.push_back(kIncomparable);
    for (std::uint64_t exponent = 0; exponent < by_exponent_.size(); ++exponent) {
      const auto next = std::ranges::upper_bound(starts, std::bit_cast<double>(exponent << kMantissaBits));
      by_exponent_[exponent] = {static_cast<std::size_t>(next - starts.begin()),
                                next == starts.end() ? std::numeric_limits<double>::quiet_NaN() : *next};
    }
  }

  std::size_t of(double error) const {
    const auto& [bin, start_of_the_next] = by_exponent_[std::bit_cast<std::uint64_t>(error) >> kMantissaBits];
    return bin + (error >= start_of_the_next ? 1 : 0);
  }

 private:
  static constexpr int kMantissaBits = 52;
  std::array<std::pair<std::size_t, double>, 2048> by_exponent_;
};

// A cell's sizes are powers of two, so that a shift finds it.
std::size_t cell_size(std::size_t count, std::size_t most_cells) {
  return std::bit_ceil((count + most_cells - 1) / most_cells);
}

ErrorMap blank_map(std::size_t rows, std::size_t columns) {
  ErrorMap map{cell_size(rows, kMaxMapHeight), cell_size(columns, kMaxMapWidth), columns};
  map.cells.resize(map.width() * ((rows - 1) / map.rows_per_cell + 1));
  return map;
}

class ErrorMeter {
 public:
  ErrorMeter(ElementPairs& pairs, const Shape& shape)
      : pairs_(pairs),
        width_(shape.empty() ? 1 : shape.back()),
        first_axis_stride_(shape.empty() ? 1 : pairs.count() / shape.front()) {
    errors_.count = pairs.count();
    errors_.are_numbers = pairs.are_numbers();
    errors_.map = blank_map(pairs.count() / width_, width_);
    fails_by_row_.resize(pairs.count() / first_axis_stride_);
  }

  Measurement measure() && {
    for (std::size_t start = 0; start < pairs_.count(); start += ElementPairs::kBlockSize) {
      const PairBlock block = pairs_.read(start);
      add_sizes(block);
      add_failures(block);
      add_rows(block);
    }
    errors_.incomparable = errors_.histogram.back();
    if (errors_.incomparable < errors_.count)
      errors_.mean = sum_ / static_cast<double>(errors_.count - errors_.incomparable);
    if (errors_.are_numbers) add_the_optional_figures();
    std::vector<std::size_t> worst;
    worst.reserve(worst_.size());
    for (const Failure& failure : worst_) worst.push_back(failure.position);
    return {std::move(errors_), std::move(worst), std::move(fails_by_row_)};
  }

 private:
  struct Failure {
    double error;
    std::size_t position;
  };

  void add_sizes(const PairBlock& block) {
    static const Bins kBins;
    double sum = 0;
    double largest = errors_.largest;
    double largest_relative = largest_relative_;
    for (std::size_t i = 0; i < block.error.size(); ++i) {
      const double error = block.error[i];
      ++errors_.histogram[kBins.of(error)];
      if (error == kIncomparable) continue;
      sum += error;
      if (error > largest) [[unlikely]]
        largest = error;
      const double magnitude = std::fabs(block.expected[i]);
      if (error > largest_relative * magnitude) [[unlikely]] {
        largest_relative = error / magnitude;
        // The quotient may have been rounded down.
        if (error > largest_relative * magnitude)
          largest_relative = std::nextafter(largest_relative, kIncomparable);
      }
    }
    sum_ += sum;
    errors_.largest = largest;
    largest_relative_ = largest_relative;
  }

  void add_failures(const PairBlock& block) {
    std::size_t differing = 0;
    for (std::size_t i = 0; i < block.error.size(); ++i) {
      if (pairs_.holds(block, i)) continue;
      ++differing;
      const std::size_t position = block.start + i;
      if (block.error[i] > least_of_the_worst_) add_to_the_worst({block.error[i], position});
      if (position < end_of_the_failing_row_) continue;
      fails_by_row_[position / first_axis_stride_] = true;
      end_of_the_failing_row_ = (position / first_axis_stride_ + 1) * first_axis_stride_;
    }
    errors_.differing += differing;
  }

  // Of equal errors, the earlier comes first.
  void add_to_the_worst(Failure failure) {
    worst_.insert(std::ranges::upper_bound(worst_, failure.error, std::greater(), &Failure::error), failure);
    if (worst_.size() > kMaxElementsShown) worst_.pop_back();
    if (worst_.size() == kMaxElementsShown) least_of_the_worst_ = worst_.back().error;
  }

  // A block may hold several rows, or a part of one.
  void add_rows(const PairBlock& block) {
    ErrorMap& map = errors_.map;
    const std::size_t map_width = map.width();
    const int row_shift = std::countr_zero(map.rows_per_cell);
    const int column_shift = std::countr_zero(map.columns_per_cell);
    for (std::size_t i = 0; i < block.error.size();) {
      const std::span<double> cells = std::span(map.cells).subspan((row_ >> row_shift) * map_width);
      const std::size_t end = std::min(block.error.size(), i + width_ - column_);
      Cosine<double> cosine = row_cosine_;
      std::size_t column = column_;
      for (; i < end; ++i, ++column) {
        cosine.add(block, i);
        if (block.error[i] > cells[column >> column_shift]) [[unlikely]]
          cells[column >> column_shift] = block.error[i];
      }
      row_cosine_ = cosine;
      column_ = column;
      if (column_ == width_) end_the_row();
    }
  }

  void end_the_row() {
    if (width_ > 1) lowest_row_cosine_ = std::min(lowest_row_cosine_, row_cosine_.value());
    whole_cosine_.add(std::exchange(row_cosine_, {}));
    column_ = 0;
    ++row_;
  }

  void add_the_optional_figures() {
    // An integer is mostly a label or an id, which is not nearly right by being a little smaller.
    if (pairs_.are_integers()) return;
    if (std::isfinite(largest_relative_)) errors_.largest_relative = largest_relative_;
    errors_.largest_ulps = pairs_.largest_ulps();
    if (errors_.count == 1 || !std::isfinite(whole_cosine_.value())) return;
    errors_.cosine = whole_cosine_.value();
    if (width_ > 1) errors_.lowest_row_cosine = lowest_row_cosine_;
  }

  ElementPairs& pairs_;
  const std::size_t width_;
  const std::size_t first_axis_stride_;
  TensorErrors errors_;
  double sum_ = 0;
  double largest_relative_ = 0;

  std::vector<Failure> worst_;
  double least_of_the_worst_ = -1;
  std::vector<bool> fails_by_row_;
  std::size_t end_of_the_failing_row_ = 0;

  std::size_t row_ = 0;
  std::size_t column_ = 0;
  Cosine<double> row_cosine_;
  Cosine<double> whole_cosine_;
  double lowest_row_cosine_ = 1;
};

}  // namespace

Measurement measure_errors(ElementPairs& pairs, const Shape& shape) {
  return ErrorMeter(pairs, shape).measure();
}

}  // namespace oipcheck::conformance
