#include "conformance/checks/element_pairs.h"

#include "backends/tensor/extensions.h"
#include "backends/tensor/floats.h"

namespace oipcheck::conformance {
namespace {

template <typename T>
T load_at(const Tensor& tensor, std::size_t position) {
  return load<T>({tensor.bytes.data() + position * sizeof(T), sizeof(T)});
}

template <typename T>
void widen(const Tensor& tensor, std::size_t start, std::span<double> values) {
  for (std::size_t i = 0; i < values.size(); ++i)
    values[i] = static_cast<double>(load_at<T>(tensor, start + i));
}

std::vector<float> every_half(DataType datatype) {
  std::vector<float> values;
  for (std::uint32_t bits = 0; bits <= UINT16_MAX; ++bits) {
    std::string element;
    store(static_cast<std::uint16_t>(bits), element);
    values.push_back(static_cast<float>(load_float(datatype, element)));
  }
  return values;
}

void widen_halves(const Tensor& tensor, std::size_t start, std::span<double> values) {
  static const std::vector<float> kFp16 = every_half(DataType::kFp16);
  static const std::vector<float> kBf16 = every_half(DataType::kBf16);
  const std::vector<float>& by_bits = tensor.datatype == DataType::kFp16 ? kFp16 : kBf16;
  for (std::size_t i = 0; i < values.size(); ++i)
    values[i] = by_bits[load_at<std::uint16_t>(tensor, start + i)];
}

void widen_floats(const Tensor& tensor, std::size_t start, std::span<double> values) {
  if (tensor.datatype == DataType::kFp32) {
    widen_fp32(std::string_view(tensor.bytes).substr(start * sizeof(float)), values);
  } else if (tensor.datatype == DataType::kFp64) {
    widen<double>(tensor, start, values);
  } else {
    widen_halves(tensor, start, values);
  }
}

std::string element_for(DataType datatype, double value) {
  std::string element;
  store_float(datatype, value, element);
  return element;
}

std::vector<std::string_view> texts_in(const Tensor& tensor) {
  std::vector<std::string_view> texts;
  for (ElementCursor cursor(tensor); !cursor.done();) texts.push_back(cursor.next());
  return texts;
}

}  // namespace

ElementPairs::ElementPairs(const Tensor& expected, const Tensor& actual,
                           const std::optional<fixtures::Tolerance>& tolerance)
    : expected_(expected),
      actual_(actual),
      count_(*element_count(actual.shape)),
      datatype_(element_size(expected.datatype) < element_size(actual.datatype) ? expected.datatype
                                                                                : actual.datatype),
      is_tolerant_(tolerance || expected.datatype != actual.datatype) {
  if (datatype_ == DataType::kBytes) {
    expected_texts_ = texts_in(expected);
    actual_texts_ = texts_in(actual);
  }
  // A score is written as an FP32. Infinity has every bit of the exponent set, and no other.
  const std::string infinity = element_for(is_float(datatype_) ? datatype_ : DataType::kFp32, kIncomparable);
  std::memcpy(&exponent_bits_, infinity.data(), infinity.size());
  if (!tolerance) return;
  are_classes_ = datatype_ == DataType::kBytes && (tolerance->limits_elements() || tolerance->limits_rows());
  abs_ = tolerance->abs.value_or(0);
  rel_ = tolerance->rel.value_or(0);
  if (is_float(datatype_) || are_classes_) ulp_ = tolerance->ulp;
}

PairBlock ElementPairs::read(std::size_t start, std::size_t size) {
  size = std::min(size, count_ - start);
  expected_values_.resize(size);
  actual_values_.resize(size);
  errors_.resize(size);
  if (is_float(datatype_)) {
    widen_floats(expected_, start, expected_values_);
    widen_floats(actual_, start, actual_values_);
    find_errors(expected_values_, actual_values_, errors_);
  } else if (is_integer(datatype_)) {
    visit_integer(datatype_, [&]<typename T>(T) {
      widen<T>(expected_, start, expected_values_);
      widen<T>(actual_, start, actual_values_);
      for (std::size_t i = 0; i < size; ++i) {
        // Two large integers may be one double, so the difference is taken first.
        const auto [low, high] =
            std::minmax({load_at<T>(expected_, start + i), load_at<T>(actual_, start + i)});
        const auto difference = static_cast<std::make_unsigned_t<T>>(
            static_cast<std::make_unsigned_t<T>>(high) - static_cast<std::make_unsigned_t<T>>(low));
        errors_[i] = static_cast<double>(difference);
      }
    });
  } else {
    read_texts(start);
  }
  return {start, expected_values_, actual_values_, errors_};
}

std::span<const double> ElementPairs::failures_in(const PairBlock& block) {
  failures_.resize(block.error.size());
  const std::span<double> failures = failures_;
  find_failures(block, abs_, rel_, failures);
  for (std::size_t i = 0; i < failures.size() && !is_tolerant_; ++i) {
    // Only the zeros and the NaNs can be equal with other bytes.
    if (std::fabs(block.expected[i]) > 0 || block.error[i] > 0) continue;
    if (expected_at(block.start + i) != actual_at(block.start + i)) failures[i] = 0;
  }
  for (std::size_t i = 0; i < failures.size() && ulp_; ++i) {
    if (failures[i] == kHolds || failures[i] == kIncomparable) continue;
    if (ulps_between(block.expected[i], block.actual[i]) <= *ulp_) failures[i] = kHolds;
  }
  return failures;
}

void ElementPairs::read_texts(std::size_t start) {
  for (std::size_t i = 0; i < errors_.size(); ++i) {
    const std::string_view expected = expected_at(start + i);
    const std::string_view actual = actual_at(start + i);
    expected_values_[i] = 0;
    actual_values_[i] = 0;
    errors_[i] = expected == actual ? 0 : kIncomparable;
    if (!are_classes_) continue;
    const std::optional<ScoredClass> wanted = parse_class(expected);
    const std::optional<ScoredClass> got = parse_class(actual);
    if (!wanted || !got || wanted->identity != got->identity) continue;
    expected_values_[i] = wanted->score;
    actual_values_[i] = got->score;
    find_errors({&wanted->score, 1}, {&got->score, 1}, {&errors_[i], 1});
  }
}

std::string_view ElementPairs::element_at(const Tensor& tensor, const std::vector<std::string_view>& texts,
                                          std::size_t position) {
  const std::size_t width = element_size(tensor.datatype);
  return width == 0 ? texts[position] : std::string_view(tensor.bytes).substr(position * width, width);
}

std::uint64_t ElementPairs::ulps_between(double expected, double actual) const {
  const DataType datatype = are_classes_ ? DataType::kFp32 : datatype_;
  const std::string left = element_for(datatype, expected);
  const std::string right = element_for(datatype, actual);
  // An FP64 may be too large for the narrower float.
  if (!std::isfinite(load_float(datatype, left)) || !std::isfinite(load_float(datatype, right)))
    return UINT64_MAX;
  return largest_ulps_between(left, right, left.size(), exponent_bits_);
}

std::optional<std::uint64_t> ElementPairs::largest_ulps(const PairBlock& block) const {
  if (!is_float(datatype_) || expected_.datatype != actual_.datatype) return std::nullopt;
  const std::size_t width = element_size(datatype_);
  const auto bytes_of = [&](const Tensor& tensor) {
    return std::string_view(tensor.bytes).substr(block.start * width, block.error.size() * width);
  };
  return largest_ulps_between(bytes_of(expected_), bytes_of(actual_), width, exponent_bits_);
}

}  // namespace oipcheck::conformance
