#include "backends/tensor/floats.h"

#include <algorithm>
#include <cfenv>
#include <charconv>
#include <cmath>
#include <cstdlib>
#include <limits>

#include "backends/tensor/text.h"

namespace oipcheck {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

// An IEEE-style format of 16 bits.
struct HalfFormat {
  static constexpr int kSignBit = 0x8000;
  int mantissa_bits;
  int bias;

  int infinity_bits() const { return (2 * bias + 1) << mantissa_bits; }

  double widen(std::uint16_t bits) const {
    const int magnitude = bits & ~kSignBit;
    const int exponent = std::max(magnitude >> mantissa_bits, 1);
    const int steps = magnitude - ((exponent - 1) << mantissa_bits);
    double value = std::ldexp(steps, exponent - bias - mantissa_bits);
    if (magnitude >= infinity_bits()) value = magnitude == infinity_bits() ? kInfinity : kNan;
    return (bits & kSignBit) != 0 ? -value : value;
  }

  std::uint16_t narrow(double value) const {
    int magnitude = infinity_bits();
    if (std::isnan(value)) {
      magnitude |= 1 << (mantissa_bits - 1);
    } else if (const int exponent = std::max(std::ilogb(value), 1 - bias); exponent <= bias) {
      // A mantissa that rounds up to the next power of two carries into the exponent.
      const double steps = std::nearbyint(std::ldexp(std::fabs(value), mantissa_bits - exponent));
      magnitude = ((exponent + bias - 1) << mantissa_bits) + static_cast<int>(steps);
    }
    return static_cast<std::uint16_t>(magnitude | (std::signbit(value) ? kSignBit : 0));
  }
};

HalfFormat half_format(DataType datatype) {
  return datatype == DataType::kFp16 ? HalfFormat{10, 15} : HalfFormat{7, 127};
}

double parse_rounding(std::string_view text, int direction) {
  const std::string terminated(text);
  const int previous = std::fegetround();
  std::fesetround(direction);
  const double value = std::strtod(terminated.c_str(), nullptr);
  std::fesetround(previous);
  return value;
}

// Returns the nearest T, infinity on overflow, or nothing if `text` is not a decimal.
template <typename T>
std::optional<double> parse_nearest(std::string_view text) {
  T value{};
  const char* const end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(std::to_address(text.begin()), end, value);
  if (error == std::errc::invalid_argument || stop != end || !std::isfinite(value)) return std::nullopt;
  if (error == std::errc()) return value;
  const double wide = parse_rounding(text, FE_TONEAREST);
  return std::copysign(std::fabs(wide) < 1 ? 0.0 : kInfinity, wide);
}

// The nearest double may sit on a tie of the narrow format when the text does not. Of the two doubles
// around the text, the one with an odd mantissa is never a tie and lies on the text's side of it.
double avoid_false_tie(const HalfFormat& format, std::string_view text, double nearest) {
  if (format.narrow(std::nextafter(nearest, -kInfinity)) ==
      format.narrow(std::nextafter(nearest, kInfinity))) {
    return nearest;
  }
  const double below = parse_rounding(text, FE_DOWNWARD);
  return (std::bit_cast<std::uint64_t>(below) & 1U) != 0 ? below : parse_rounding(text, FE_UPWARD);
}

}  // namespace

double load_float(DataType datatype, std::string_view element) {
  if (datatype == DataType::kFp64) return load<double>(element);
  if (datatype == DataType::kFp32) return load<float>(element);
  return half_format(datatype).widen(load<std::uint16_t>(element));
}

void store_float(DataType datatype, double value, std::string& bytes) {
  if (datatype == DataType::kFp64) {
    store(value, bytes);
  } else if (datatype == DataType::kFp32) {
    store(static_cast<float>(value), bytes);
  } else {
    store(half_format(datatype).narrow(value), bytes);
  }
}

Status parse_float(DataType datatype, std::string_view text, std::string& bytes) {
  if (text == "NaN" || text == "Infinity" || text == "-Infinity") {
    const double infinity = text[0] == '-' ? -kInfinity : kInfinity;
    store_float(datatype, text == "NaN" ? kNan : infinity, bytes);
    return {};
  }
  const auto nearest = datatype == DataType::kFp32 ? parse_nearest<float>(text) : parse_nearest<double>(text);
  if (!nearest) return invalid_argument("{} is not a number", cite(text));
  double value = *nearest;
  if (element_size(datatype) == 2) {
    const HalfFormat format = half_format(datatype);
    value = format.widen(format.narrow(avoid_false_tie(format, text, value)));
  }
  if (std::isinf(value))
    return invalid_argument("{} is out of range for {}", excerpt(text, 80), name_of(datatype));
  store_float(datatype, value, bytes);
  return {};
}

}  // namespace oipcheck
