#include "conformance/checks/measure_errors.h"

#include <bit>
#include <future>

#include "backends/tensor/text.h"

namespace oipcheck::conformance {
namespace {

constexpr std::size_t kMaxMapWidth = 64;
constexpr std::size_t kMaxMapHeight = 32;
constexpr std::size_t kWorthAWideLoop = 16;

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

// Measures the sizes of the errors, and finds the elements that fail. Half the elements may fail at random,
// so no loop here branches on that.
class SizeMeter {
 public:
  SizeMeter(std::size_t count, const Shape& shape) : row_size_(shape.empty() ? 1 : count / shape.front()) {
    measured_.errors.count = count;
    measured_.fails_by_row.resize(count / row_size_);
  }

  void add(const PairBlock& block, std::span<const double> failures) {
    static const Bins kBins;
    for (const double error : block.error) ++measured_.errors.histogram[kBins.of(error)];
    add_sizes(block);
    add_failing_rows(block.start, failures);
    add_the_worst(block.start, failures);
  }

  Measurement finish() && {
    TensorErrors& errors = measured_.errors;
    errors.incomparable = errors.histogram.back();
    if (errors.incomparable < errors.count)
      errors.mean = sum_ / static_cast<double>(errors.count - errors.incomparable);
    if (std::isfinite(largest_relative_)) errors.largest_relative = largest_relative_;
    for (const Failure& failure : worst_) measured_.worst.push_back(failure.position);
    return std::move(measured_);
  }

 private:
  struct Failure {
    double error;
    std::size_t position;
  };

  void add_sizes(const PairBlock& block) {
    const ErrorSizes sizes = sizes_of(block, largest_relative_);
    sum_ += sizes.sum;
    measured_.errors.largest = std::max(measured_.errors.largest, sizes.largest);
    for (std::size_t i = 0; i < block.error.size() && sizes.largest_excess > 0; ++i) {
      const double error = block.error[i];
      const double magnitude = std::fabs(block.expected[i]);
      if (error == kIncomparable || !(error > largest_relative_ * magnitude)) continue;
      largest_relative_ = error / magnitude;
      // The quotient may have been rounded down.
      if (error > largest_relative_ * magnitude)
        largest_relative_ = std::nextafter(largest_relative_, kIncomparable);
    }
  }

  // A block may hold several rows, or a part of one.
  void add_failing_rows(std::size_t start, std::span<const double> failures) {
    const std::size_t count = count_failures(failures);
    measured_.errors.differing += count;
    if (count == 0) return;
    const std::span<std::uint8_t> marks = measured_.fails_by_row;
    const std::size_t row_size = row_size_;
    std::size_t size = std::min(failures.size(), row_size - start % row_size);
    for (std::size_t row = start / row_size; !failures.empty(); ++row) {
      double largest = kHolds;
      if (size >= kWorthAWideLoop) {
        largest = largest_of(failures.first(size));
      } else {
        for (const double error : failures.first(size)) largest = std::max(largest, error);
      }
      marks[row] |= largest >= 0 ? 1 : 0;
      failures = failures.subspan(size);
      size = std::min(failures.size(), row_size);
    }
  }

  // Of equal errors, the earlier comes first.
  void add_the_worst(std::size_t start, std::span<const double> failures) {
    double to_beat = worst_.size() == kMaxElementsShown ? worst_.back().error : kHolds;
    if (largest_of(failures) <= to_beat) return;
    for (std::size_t i = 0; i < failures.size(); ++i) {
      if (failures[i] <= to_beat) continue;
      worst_.insert(std::ranges::upper_bound(worst_, failures[i], std::greater(), &Failure::error),
                    {failures[i], start + i});
      if (worst_.size() > kMaxElementsShown) worst_.pop_back();
      if (worst_.size() == kMaxElementsShown) to_beat = worst_.back().error;
    }
  }

  const std::size_t row_size_;  // These rows lie along the first axis.
  Measurement measured_;
  double sum_ = 0;
  double largest_relative_ = 0;
  std::vector<Failure> worst_;
};

// Measures what goes by the rows along the last axis, which is the cosines and the map.
class RowMeter {
 public:
  RowMeter(std::size_t count, std::size_t width)
      : width_(width), map_(blank_map(count / width, width)), map_width_(map_.width()) {}

  void add(const PairBlock& block) {
    const Products all = products_of(block);
    const double largest = largest_of(block.error);
    const bool is_finite = std::isfinite(all.expected + all.actual + largest);
    if (is_finite) {
      whole_.add(all.mixed, all.expected, all.actual);
    } else {
      whole_.add(block);
    }
    // An element that is not finite leaves no cosine to offer as a tolerance.
    if (!is_finite) has_row_cosines_ = false;
    if (has_row_cosines_ && width_ > 1) add_row_cosines(block, all);
    add_to_the_map(block, largest);
  }

  void finish(bool with_cosines, TensorErrors& errors) && {
    errors.map = std::move(map_);
    if (!with_cosines || !std::isfinite(whole_.value())) return;
    errors.cosine = whole_.value();
    if (has_row_cosines_ && width_ > 1) errors.lowest_row_cosine = lowest_;
  }

 private:
  // A block may hold several rows, or a part of one.
  void add_row_cosines(const PairBlock& block, const Products& all) {
    const std::size_t width = width_;
    Cosine<double> row = open_row_;
    double lowest = lowest_;
    std::size_t left_of_the_row = width - block.start % width;
    for (std::size_t begin = 0; begin < block.error.size(); left_of_the_row = width) {
      const std::size_t size = std::min(block.error.size() - begin, left_of_the_row);
      if (size >= kWorthAWideLoop) {
        const Products own = size == block.error.size() ? all : products_of(block.part(begin, size));
        row.add(own.mixed, own.expected, own.actual);
      } else {
        for (std::size_t i = begin; i < begin + size; ++i)
          row.add(block.expected[i] * block.actual[i], block.expected[i] * block.expected[i],
                  block.actual[i] * block.actual[i]);
      }
      begin += size;
      if (size < left_of_the_row) break;
      if (!row.is_surely_above(lowest)) lowest = std::min(lowest, row.value());
      row = {};
    }
    open_row_ = row;
    lowest_ = lowest;
  }

  // Few errors are larger than all that a cell has had, so only those are given a place.
  void add_to_the_map(const PairBlock& block, double largest) {
    const std::size_t first_cell = cell_of(block.start - block.start % width_);
    const std::size_t last = block.start + block.error.size() - 1;
    const std::size_t end_cell = cell_of(last - last % width_) + map_width_;
    const bool is_within_a_row = block.start / width_ == last / width_;
    const double least = std::ranges::min(
        is_within_a_row
            ? std::span(map_.cells).subspan(cell_of(block.start), cell_of(last) + 1 - cell_of(block.start))
            : std::span(map_.cells).subspan(first_cell, end_cell - first_cell));
    for (std::size_t i = 0; i < block.error.size() && largest > least; ++i) {
      if (block.error[i] <= least) continue;
      double& cell = map_.cells[cell_of(block.start + i)];
      cell = std::max(cell, block.error[i]);
    }
  }

  std::size_t cell_of(std::size_t position) const {
    return (position / width_ >> std::countr_zero(map_.rows_per_cell)) * map_width_ +
           (position % width_ >> std::countr_zero(map_.columns_per_cell));
  }

  const std::size_t width_;
  ErrorMap map_;
  const std::size_t map_width_;
  Cosine<double> whole_;
  Cosine<double> open_row_;
  bool has_row_cosines_ = true;
  double lowest_ = 1;
};

// The pairs are a copy, so that another thread can read the original.
RowMeter measure_rows(ElementPairs pairs, std::size_t width, std::optional<std::uint64_t>* largest_ulps) {
  RowMeter rows(pairs.count(), width);
  for (std::size_t start = 0; start < pairs.count(); start += ElementPairs::kBlockSize) {
    const PairBlock block = pairs.read(start);
    rows.add(block);
    *largest_ulps = std::max(*largest_ulps, pairs.largest_ulps(block));
  }
  return rows;
}

}  // namespace

Measurement measure_errors(ElementPairs& pairs, const Shape& shape) {
  constexpr std::size_t kWorthAThread = std::size_t{1} << 20;
  std::optional<std::uint64_t> largest_ulps;
  std::future<RowMeter> rows =
      std::async(pairs.count() < kWorthAThread ? std::launch::deferred : std::launch::async, measure_rows,
                 pairs, shape.empty() ? 1 : shape.back(), &largest_ulps);
  SizeMeter sizes(pairs.count(), shape);
  for (std::size_t start = 0; start < pairs.count(); start += ElementPairs::kBlockSize) {
    const PairBlock block = pairs.read(start);
    sizes.add(block, pairs.failures_in(block));
  }
  Measurement measured = std::move(sizes).finish();
  TensorErrors& errors = measured.errors;
  errors.are_numbers = pairs.are_numbers();
  // An integer is mostly a label or an id, which is not nearly right by being a little smaller.
  const bool are_reals = errors.are_numbers && !pairs.are_integers();
  if (!are_reals) errors.largest_relative.reset();
  rows.get().finish(are_reals && errors.count > 1, errors);
  errors.largest_ulps = largest_ulps;
  return measured;
}

}  // namespace oipcheck::conformance
