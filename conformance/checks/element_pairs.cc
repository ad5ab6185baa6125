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
    widen<float>(tensor, start, values);
  } else if (tensor.datatype == DataType::kFp64) {
    widen<double>(tensor, start, values);
  } else {
    widen_halves(tensor, start, values);
  }
}

double error_between(double expected, double actual) {
  const double error = std::fabs(actual - expected);
  if (!std::isnan(error)) return error;
  const bool are_alike = expected == actual || (std::isnan(expected) && std::isnan(actual));
  return are_alike ? 0 : kIncomparable;
}

// The count of representable values from one float to the other. Both zeros are one value.
template <typename Bits>
std::uint64_t ulp_distance(Bits first, Bits second) {
  constexpr Bits kSign = Bits{1} << (sizeof(Bits) * 8 - 1);
  const auto rank = [](Bits bits) { return static_cast<Bits>((bits & kSign) != 0 ? -bits : kSign + bits); };
  return std::max(rank(first), rank(second)) - std::min(rank(first), rank(second));
}

template <typename Bits>
Bits bits_of(DataType datatype, double value) {
  std::string element;
  store_float(datatype, value, element);
  return load<Bits>(element);
}

template <typename Function>
auto visit_bits(DataType datatype, Function function) {
  if (datatype == DataType::kFp32) return function(std::uint32_t{});
  if (datatype == DataType::kFp64) return function(std::uint64_t{});
  return function(std::uint16_t{});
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
    std::ranges::transform(expected_values_, actual_values_, errors_.begin(), error_between);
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
    errors_[i] = error_between(wanted->score, got->score);
  }
}

std::string_view ElementPairs::element_at(const Tensor& tensor, const std::vector<std::string_view>& texts,
                                          std::size_t position) {
  const std::size_t width = element_size(tensor.datatype);
  return width == 0 ? texts[position] : std::string_view(tensor.bytes).substr(position * width, width);
}

std::uint64_t ElementPairs::ulps_between(double expected, double actual) const {
  const DataType datatype = are_classes_ ? DataType::kFp32 : datatype_;
  return visit_bits(datatype, [&]<typename Bits>(Bits) {
    return ulp_distance(bits_of<Bits>(datatype, expected), bits_of<Bits>(datatype, actual));
  });
}

std::optional<std::uint64_t> ElementPairs::largest_ulps() const {
  if (!is_float(datatype_) || expected_.datatype != actual_.datatype) return std::nullopt;
  return visit_bits(datatype_, [&]<typename Bits>(Bits) {
    // Infinity has every bit of the exponent set, and so has a NaN.
    const Bits exponent = bits_of<Bits>(datatype_, std::numeric_limits<double>::infinity());
    Bits largest = 0;
    for (std::size_t position = 0; position < count_; ++position) {
      const auto expected = load_at<Bits>(expected_, position);
      const auto actual = load_at<Bits>(actual_, position);
      const bool are_finite = (expected & exponent) != exponent && (actual & exponent) != exponent;
      largest = std::max(largest, static_cast<Bits>(are_finite ? ulp_distance(expected, actual) : 0));
    }
    return std::uint64_t{largest};
  });
}

}  // namespace oipcheck::conformance
