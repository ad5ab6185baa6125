#include "conformance/checks/compare_values.h"

#include <numeric>

#include "backends/tensor/cast.h"
#include "backends/tensor/element.h"
#include "backends/tensor/floats.h"
#include "backends/tensor/text.h"
#include "conformance/checks/measure_errors.h"

namespace oipcheck::conformance {
namespace {

// So many elements are listed below rows that fail as a whole.
constexpr std::size_t kElementsShownAfterRows = 3;

std::size_t misses_allowed(std::size_t count, const fixtures::Tolerance& tolerance) {
  // 0.07 times 100 comes out a little above 7.
  const double needed = std::ceil(tolerance.share.value_or(1) * static_cast<double>(count) * (1 - 1e-13));
  return count - static_cast<std::size_t>(needed);
}

bool enough_elements_hold(ElementPairs& pairs, std::size_t allowed) {
  std::size_t misses = 0;
  for (std::size_t start = 0; start < pairs.count(); start += ElementPairs::kBlockSize) {
    misses += count_failures(pairs.failures_in(pairs.read(start)));
    if (misses > allowed) return false;
  }
  return true;
}

// Returns the places of a row's best values in their order. `other` decides between equal ones, against them.
std::vector<std::size_t> best_places(std::span<const double> values, std::span<const double> other,
                                     std::size_t count) {
  const auto ranked = [](double value) { return std::isnan(value) ? -kIncomparable : value; };
  std::vector<std::size_t> places(values.size());
  std::iota(places.begin(), places.end(), 0);
  const auto best_end = places.begin() + std::ssize(values.first(count));
  std::ranges::partial_sort(places, best_end, {}, [&](std::size_t place) {
    return std::tuple(-ranked(values[place]), ranked(other[place]), place);
  });
  places.erase(best_end, places.end());
  return places;
}

struct RowMiss {
  std::size_t row = 0;
  double cosine = 0;
};

// Judges the rows along the last axis, by `cosine` and `top_k`.
class RowJudge {
 public:
  RowJudge(ElementPairs& pairs, const Shape& shape, const fixtures::Tolerance& tolerance)
      : pairs_(pairs), shape_(shape), width_(shape.back()), tolerance_(tolerance) {}

  // The rows are in their order.
  std::vector<RowMiss> misses() {
    std::vector<RowMiss> found;
    for (std::size_t row = 0; row < pairs_.count() / width_; ++row) {
      const PairBlock block = pairs_.read(row * width_, width_);
      const bool has_the_best = has_the_same_best(block);
      if (has_the_best && !tolerance_.cosine) continue;
      const double cosine = cosine_of(block);
      if (!has_the_best || !(cosine >= *tolerance_.cosine))
        found.push_back({row, std::isnan(cosine) ? -2 : cosine});
    }
    return found;
  }

  ElementDifference describe(std::size_t row) {
    const PairBlock block = pairs_.read(row * width_, width_);
    std::string index = format_shape(coordinates_of(row, {shape_.begin(), shape_.end() - 1}));
    index.insert(index.size() - 1, shape_.size() > 1 ? ",:" : ":");
    if (has_the_same_best(block))
      return {index, fmt::format("a cosine of {} or more", *tolerance_.cosine),
              fmt::format("{:.9g}", cosine_of(block))};
    if (pairs_.are_classes()) {
      const std::size_t first = std::ranges::find(block.error, kIncomparable) - block.error.begin();
      return {index, cite(pairs_.expected_at(block.start + first)),
              cite(pairs_.actual_at(block.start + first))};
    }
    const auto listed = [&](std::span<const double> values, std::span<const double> other) {
      const std::vector<std::size_t> places = best_places(values, other, best_count());
      return excerpt(format_shape({places.begin(), places.end()}), 200);
    };
    const bool is_spoilt = std::ranges::count(block.error, kIncomparable) > 0;
    return {index, "the best at " + listed(block.expected, block.actual),
            is_spoilt ? "a NaN or an infinity in another place" : listed(block.actual, block.expected)};
  }

 private:
  std::size_t best_count() const { return std::min(*tolerance_.top_k, width_); }

  static double cosine_of(const PairBlock& row) {
    // The square of a double may be too large or too small for one.
    Cosine<long double> cosine;
    cosine.add(row);
    return cosine.value();
  }

  // Places whose expected values are equal may change with each other.
  bool has_the_same_best(const PairBlock& row) const {
    if (!tolerance_.top_k || std::ranges::max(row.error) == 0) return true;
    if (pairs_.are_classes()) return std::ranges::count(row.error.first(best_count()), kIncomparable) == 0;
    if (std::ranges::count(row.error, kIncomparable) > 0) return false;
    const auto rank_alike = [&](std::size_t left, std::size_t right) {
      return left == right || row.expected[left] == row.expected[right];
    };
    return std::ranges::equal(best_places(row.expected, row.actual, best_count()),
                              best_places(row.actual, row.expected, best_count()), rank_alike);
  }

  ElementPairs& pairs_;
  const Shape& shape_;
  const std::size_t width_;
  const fixtures::Tolerance& tolerance_;
};

// Writes "NAME  FP32 [2,3]: ", the headline, and a line for each difference.
Finding finding_on_elements(const Tensor& tensor, const Shape& shape, std::string_view headline,
                            std::vector<ElementDifference> differences, std::size_t not_shown) {
  const std::string name = name_in_a_message(tensor);
  Finding finding =
      finding_of(Symptom::kElements, {},
                 fmt::format("{}  {} {}: {}", name, name_of(tensor.datatype), format_shape(shape), headline),
                 name_of(tensor.datatype));
  for (const auto& [index, expected, actual] : differences)
    finding.message +=
        fmt::format("\n{:{}}  {}  expected {}  got {}", "", name.size(), index, expected, actual);
  if (not_shown > 0) finding.message += fmt::format("\n{:{}}  and {} more", "", name.size(), not_shown);
  finding.differences = std::move(differences);
  return finding;
}

void note_failing_rows(const RowMarks& fails_by_row, TensorErrors& errors) {
  errors.failing_row_count = std::ranges::count(fails_by_row, 1);
  for (std::size_t row = 0; row < fails_by_row.size() && errors.failing_rows.size() < kMaxRowsNamed; ++row) {
    if (fails_by_row[row] == 1) errors.failing_rows.push_back(row);
  }
}

class ValueJudge {
 public:
  ValueJudge(const Tensor& expected, const Tensor& actual, const Shape& shape,
             const std::optional<fixtures::Tolerance>& tolerance)
      : expected_(expected),
        actual_(actual),
        shape_(shape),
        is_exact_(!tolerance),
        tolerance_(tolerance.value_or(fixtures::Tolerance())),
        pairs_(expected, actual, tolerance) {}

  std::optional<Finding> judge() {
    // A row of one element has no direction and no best, so nothing of it would be checked.
    const bool by_row =
        tolerance_.limits_rows() && pairs_.are_numbers() && !shape_.empty() && shape_.back() > 1;
    by_element_ = !by_row || tolerance_.limits_elements();
    if (by_row) {
      row_count_ = pairs_.count() / shape_.back();
      row_misses_ = RowJudge(pairs_, shape_, tolerance_).misses();
    }
    rows_fail_ = row_misses_.size() > misses_allowed(row_count_, tolerance_);
    elements_fail_ = by_element_ && !enough_elements_hold(pairs_, misses_allowed(pairs_.count(), tolerance_));
    if (!rows_fail_ && !elements_fail_) return std::nullopt;
    return describe(measure_errors(pairs_, shape_));
  }

 private:
  Finding describe(Measurement measured) {
    TensorErrors& errors = measured.errors;
    errors.tensor = printable(expected_.name);
    errors.share = share_that_holds(errors);
    note_failing_rows(with_the_rows_that_miss(std::move(measured.fails_by_row)), errors);

    std::vector<std::string> claims;
    std::vector<ElementDifference> differences;
    std::size_t failing = 0;
    if (rows_fail_) {
      claims.push_back(claim(row_misses_.size(), row_count_, "row"));
      differences = worst_rows();
      failing += row_misses_.size();
    }
    if (elements_fail_) {
      claims.push_back(claim(errors.differing, errors.count, "element"));
      failing += errors.differing;
    } else {
      measured.worst.resize(std::min(measured.worst.size(), kElementsShownAfterRows));
      failing += measured.worst.size();
    }
    for (const std::size_t position : measured.worst) differences.push_back(difference_at(position));
    const std::size_t not_shown = failing - differences.size();
    Finding finding =
        finding_on_elements(expected_, shape_, join(claims, "; "), std::move(differences), not_shown);
    finding.errors = std::make_shared<const TensorErrors>(std::move(errors));
    return finding;
  }

  std::string claim(std::size_t failing, std::size_t count, std::string_view noun) const {
    std::string text =
        fmt::format("{} of {} {}{}", failing, count_of(count, noun), failing == 1 ? "differs" : "differ",
                    is_exact_ ? "" : " beyond the tolerance");
    if (tolerance_.share) text += fmt::format(", whose share allows {}", misses_allowed(count, tolerance_));
    return text;
  }

  double share_that_holds(const TensorErrors& errors) const {
    const auto share_of = [](std::size_t misses, std::size_t count) {
      return count == 0 ? 1 : static_cast<double>(count - misses) / static_cast<double>(count);
    };
    return std::min(share_of(row_misses_.size(), row_count_),
                    by_element_ ? share_of(errors.differing, errors.count) : 1);
  }

  RowMarks with_the_rows_that_miss(RowMarks fails_by_row) const {
    if (!elements_fail_) fails_by_row.assign(fails_by_row.size(), 0);
    if (!rows_fail_ || shape_.size() == 1) return fails_by_row;
    for (const RowMiss& miss : row_misses_) fails_by_row[miss.row / (row_count_ / fails_by_row.size())] = 1;
    return fails_by_row;
  }

  std::vector<ElementDifference> worst_rows() {
    std::vector<RowMiss> worst(std::min(row_misses_.size(), kMaxElementsShown));
    const auto badness = [](const RowMiss& miss) { return std::pair(miss.cosine, miss.row); };
    std::ranges::partial_sort_copy(row_misses_, worst, {}, badness, badness);
    RowJudge rows(pairs_, shape_, tolerance_);
    std::vector<ElementDifference> differences;
    differences.reserve(worst.size());
    for (const RowMiss& miss : worst) differences.push_back(rows.describe(miss.row));
    return differences;
  }

  ElementDifference difference_at(std::size_t position) const {
    const std::string_view wanted = pairs_.expected_at(position);
    const std::string_view got = pairs_.actual_at(position);
    ElementDifference difference{format_shape(coordinates_of(position, shape_)),
                                 describe_element(expected_.datatype, wanted),
                                 describe_element(actual_.datatype, got)};
    // A long element is shown only in part.
    if (actual_.datatype == DataType::kBytes)
      difference.actual +=
          fmt::format(", from byte {}", std::ranges::mismatch(wanted, got).in1 - wanted.begin());
    return difference;
  }

  const Tensor& expected_;
  const Tensor& actual_;
  const Shape& shape_;
  const bool is_exact_;
  const fixtures::Tolerance tolerance_;
  ElementPairs pairs_;
  bool by_element_ = true;
  std::size_t row_count_ = 0;
  std::vector<RowMiss> row_misses_;
  bool rows_fail_ = false;
  bool elements_fail_ = false;
};

// The ends are rounded as the model's own numbers are, or 0.1 as FP32 would lie beyond a range that ends at
// 0.1.
long double as_the_datatype_has_it(long double end, DataType datatype) {
  if (!is_float(datatype)) return end;
  std::string element;
  store_float(datatype, static_cast<double>(end), element);
  const double rounded = load_float(datatype, element);
  return std::isfinite(rounded) ? rounded : end;
}

std::string describe_limits(const fixtures::ExpectedTensor& expected) {
  if (expected.matches) return "a match of " + cite(expected.matches->text());
  if (!expected.range) return "a finite value";
  return fmt::format("a {}value from {} to {}", expected.finite ? "finite " : "", expected.range->low,
                     expected.range->high);
}

}  // namespace

std::string name_in_a_message(const Tensor& tensor) {
  constexpr std::size_t kMaxNameBytes = 80;
  return excerpt(tensor.name, kMaxNameBytes);
}

std::optional<Finding> compare_values(const Tensor& expected, const Tensor& actual, const Shape& shape,
                                      const std::optional<fixtures::Tolerance>& tolerance) {
  if (expected.datatype == actual.datatype && expected.bytes == actual.bytes) return std::nullopt;
  return ValueJudge(expected, actual, shape, tolerance).judge();
}

std::optional<Finding> check_each_element(const fixtures::ExpectedTensor& expected, const Tensor& actual) {
  const DataType datatype = actual.datatype;
  const bool is_text = datatype == DataType::kBytes;
  if (is_text ? expected.finite || expected.range : expected.matches.has_value()) {
    return finding_of(Symptom::kDeclaration, {},
                      fmt::format("{}  expected {}  got {}", name_in_a_message(actual),
                                  is_text ? "numbers" : "BYTES", name_of(datatype)));
  }
  const fixtures::Range written = expected.range.value_or(fixtures::Range{-kIncomparable, kIncomparable});
  const long double low = as_the_datatype_has_it(written.low, datatype);
  const long double high = as_the_datatype_has_it(written.high, datatype);
  const auto holds = [&](std::string_view element) {
    if (is_text) return expected.matches->is_found_in(element);
    const long double value = load_number(datatype, element);
    return value >= low && value <= high && (!expected.finite || std::isfinite(value));
  };

  TensorErrors errors{.tensor = printable(actual.name), .count = *element_count(actual.shape)};
  RowMarks fails_by_row(actual.shape.empty() || errors.count == 0 ? 1 : actual.shape.front());
  std::vector<ElementDifference> differences;
  std::size_t position = 0;
  for (ElementCursor cursor(actual); !cursor.done(); ++position) {
    const std::string_view element = cursor.next();
    if (holds(element)) continue;
    fails_by_row[position / (errors.count / fails_by_row.size())] = 1;
    if (++errors.differing > kMaxElementsShown) continue;
    differences.push_back({format_shape(coordinates_of(position, actual.shape)), describe_limits(expected),
                           describe_element(datatype, element)});
  }
  if (errors.differing == 0) return std::nullopt;
  note_failing_rows(fails_by_row, errors);
  const std::string headline =
      fmt::format("{} of {} {} not {}", errors.differing, count_of(errors.count, "element"),
                  errors.differing == 1 ? "is" : "are", describe_limits(expected));
  const std::size_t not_shown = errors.differing - differences.size();
  Finding finding = finding_on_elements(actual, actual.shape, headline, std::move(differences), not_shown);
  finding.symptom = Symptom::kBeyondLimits;
  finding.errors = std::make_shared<const TensorErrors>(std::move(errors));
  return finding;
}

}  // namespace oipcheck::conformance
