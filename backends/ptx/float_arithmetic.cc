// This file is compiled with -frounding-math and with no contraction, so that each operation rounds once, and
// in the direction that is set. An instruction that PTX lets approximate gets the C library's result.
#include <algorithm>
#include <bit>
#include <cfenv>
#include <cmath>

#include "backends/ptx/arithmetic.h"
#include "backends/tensor/floats.h"

namespace oipcheck::backends::ptx {
namespace {

// Sets the processor's direction of rounding for as long as it lives.
class RoundingScope {
 public:
  explicit RoundingScope(Rounding rounding) : is_changed_(rounding != Rounding::kNearest) {
    constexpr std::array kModes{FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD};
    if (is_changed_) std::fesetround(kModes.at(static_cast<std::size_t>(rounding)));
  }
  RoundingScope(const RoundingScope&) = delete;
  RoundingScope& operator=(const RoundingScope&) = delete;
  ~RoundingScope() {
    if (is_changed_) std::fesetround(FE_TONEAREST);
  }

 private:
  bool is_changed_;
};

// The compiler may move arithmetic past a change of rounding, but not past a volatile variable.
template <typename Number>
Number pinned(Number value) {
  const volatile Number kept = value;
  return kept;
}

DataType half_type_of(Type type) {
  return type.kind == Type::Kind::kBrainFloat ? DataType::kBf16 : DataType::kFp16;
}

double value_of(std::uint64_t bits, Type type) {
  if (type.bits == 64) return std::bit_cast<double>(bits);
  if (type.bits == 32) return std::bit_cast<float>(static_cast<std::uint32_t>(bits));
  std::string bytes;
  store(static_cast<std::uint16_t>(bits), bytes);
  return load_float(half_type_of(type), bytes);
}

// Turns a subnormal number into a zero of its sign.
std::uint64_t flushed(std::uint64_t bits, Type type) {
  unsigned fraction_bits = type.kind == Type::Kind::kBrainFloat ? 7 : 10;
  if (type.bits == 32) fraction_bits = 23;
  if (type.bits == 64) fraction_bits = 52;
  const std::uint64_t sign = std::uint64_t{1} << (type.bits - 1);
  const bool is_subnormal = (bits & (sign - 1)) >> fraction_bits == 0;
  return is_subnormal ? bits & sign : bits;
}

double read_source(const Instruction& instruction, std::uint64_t bits, Type type) {
  return value_of(instruction.flushes_to_zero ? flushed(bits, type) : bits, type);
}

std::uint64_t write_result(const Instruction& instruction, double value) {
  if (instruction.clamps_at_zero && value <= 0) value = 0;
  if (instruction.saturates) value = value > 0 ? std::min(value, 1.0) : 0;
  const std::uint64_t bits = float_bits(value, instruction.type);
  return instruction.flushes_to_zero ? flushed(bits, instruction.type) : bits;
}

// A number wins over a NaN, and -0 is less than +0.
template <typename Real>
Real smaller(Real left, Real right) {
  if (left == right) return std::signbit(left) ? left : right;
  return std::fmin(left, right);
}

template <typename Real>
Real compute(Op op, Real first, Real second, Real third) {
  switch (op) {
    case Op::kAdd:
      return first + second;
    case Op::kSub:
      return first - second;
    case Op::kMul:
      return first * second;
    case Op::kMad:
      return std::fma(first, second, third);
    case Op::kDiv:
      return first / second;
    case Op::kAbs:
      return std::fabs(first);
    case Op::kNeg:
      return -first;
    case Op::kMin:
      return smaller(first, second);
    case Op::kMax:
      return -smaller(-first, -second);
    case Op::kSqrt:
      return std::sqrt(first);
    case Op::kRsqrt:
      return 1 / std::sqrt(first);
    case Op::kRcp:
      return 1 / first;
    case Op::kEx2:
      return std::exp2(first);
    case Op::kLg2:
      return std::log2(first);
    case Op::kSin:
      return std::sin(first);
    case Op::kCos:
      return std::cos(first);
    case Op::kTanh:
      return std::tanh(first);
    case Op::kCopysign:
      return std::copysign(second, first);
    default:
      return first;
  }
}

template <typename Real>
double compute_as(Op op, const std::array<double, 3>& values) {
  const auto source = [&](std::size_t index) { return pinned(static_cast<Real>(values[index])); };
  return pinned(compute(op, source(0), source(1), source(2)));
}

// A value out of range becomes the nearest that the type has.
std::uint64_t clamped_integer(long double value, Type type) {
  const long double limit = std::ldexp(1.0L, type.is_signed() ? type.bits - 1 : type.bits);
  value = std::clamp(value, type.is_signed() ? -limit : 0, limit - 1);
  if (type.is_signed()) return static_cast<std::int64_t>(value);
  return static_cast<std::uint64_t>(value);
}

// A long double holds every integer of 64 bits exactly.
long double integer_value(std::uint64_t bits, Type type) {
  if (type.is_signed()) return static_cast<std::int64_t>(extend(bits, type));
  return extend(bits, type);
}

std::uint64_t convert_one(const Instruction& instruction, std::uint64_t bits) {
  const Type from = instruction.source;
  const Type to = instruction.type;
  if (!from.is_float() && !to.is_float() && !instruction.saturates) return extend(extend(bits, from), to);
  const RoundingScope scope(instruction.rounding);
  long double value =
      pinned(from.is_float() ? read_source(instruction, bits, from) : integer_value(bits, from));
  if (instruction.rounds_to_integer) value = std::nearbyint(value);
  if (to.is_float() && to.bits == 32) return write_result(instruction, pinned(static_cast<float>(value)));
  if (to.is_float()) return write_result(instruction, pinned(static_cast<double>(value)));
  if (!std::isnan(value)) return pinned(clamped_integer(value, to));
  if (from.bits == 64 || to.bits == 64) return extend(std::uint64_t{1} << (to.bits - 1), to);
  return 0;
}

}  // namespace

std::uint64_t float_bits(double value, Type type) {
  if (type.bits == 64) return std::bit_cast<std::uint64_t>(value);
  // A GPU has one NaN of 32 bits, and one of 16.
  if (std::isnan(value)) return (std::uint64_t{1} << (type.bits - 1)) - 1;
  if (type.bits == 32) return std::bit_cast<std::uint32_t>(static_cast<float>(value));
  std::string bytes;
  store_float(half_type_of(type), value, bytes);
  return load<std::uint16_t>(bytes);
}

std::uint64_t float_result(Op op, const Instruction& instruction, const Sources& sources) {
  const Type type = instruction.type;
  const RoundingScope scope(instruction.rounding);
  std::uint64_t result = 0;
  for (unsigned lane = 0; lane < type.lanes; ++lane) {
    const unsigned shift = lane * type.bits;
    std::array<double, 3> values{};
    for (std::size_t i = 0; i < values.size(); ++i)
      values[i] = read_source(instruction, sources[i] >> shift, type);
    const double value = type.bits == 32 ? compute_as<float>(op, values) : compute_as<double>(op, values);
    result |= write_result(instruction, value) << shift;
  }
  return result;
}

std::uint8_t compare_floats(const Instruction& instruction, std::uint64_t left, std::uint64_t right) {
  const double first = read_source(instruction, left, instruction.source);
  const double second = read_source(instruction, right, instruction.source);
  if (first < second) return kLess;
  if (first > second) return kGreater;
  return first == second ? kEqual : kUnordered;
}

std::uint64_t convert(const Instruction& instruction, const Sources& sources) {
  const std::uint64_t first = convert_one(instruction, sources[0]);
  if (instruction.type.lanes == 1) return first;
  return first << 16 | convert_one(instruction, sources[1]);
}

}  // namespace oipcheck::backends::ptx
