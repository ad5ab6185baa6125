#include <algorithm>
#include <bit>

#include "backends/ptx/arithmetic.h"

namespace oipcheck::backends::ptx {
namespace {

__extension__ using Product = unsigned __int128;
__extension__ using SignedProduct = __int128;

bool is_less(std::uint64_t left, std::uint64_t right, Type type) {
  if (type.is_signed()) return static_cast<std::int64_t>(left) < static_cast<std::int64_t>(right);
  return left < right;
}

std::uint64_t multiply(std::uint64_t left, std::uint64_t right, const Instruction& instruction) {
  if (instruction.part != ProductPart::kHigh) return left * right;
  Product whole = Product{left} * right;
  if (instruction.type.is_signed())
    whole = SignedProduct{static_cast<std::int64_t>(left)} * static_cast<std::int64_t>(right);
  return static_cast<std::uint64_t>(whole >> instruction.type.bits);
}

// The result of a division by zero is the machine's own choice, and it raises no error.
std::uint64_t divide(std::uint64_t left, std::uint64_t right, Type type) {
  if (right == 0) return ~std::uint64_t{0};
  if (!type.is_signed()) return left / right;
  // The one quotient that overflows would end this process.
  if (static_cast<std::int64_t>(right) == -1) return 0 - left;
  return static_cast<std::int64_t>(left) / static_cast<std::int64_t>(right);
}

std::uint64_t shift_right(std::uint64_t value, std::uint32_t count, Type type) {
  if (type.is_signed()) return static_cast<std::int64_t>(value) >> std::min(count, 63U);
  return count < 64 ? value >> count : 0;
}

std::uint64_t shift_left(std::uint64_t value, std::uint32_t count) { return count < 64 ? value << count : 0; }

std::uint64_t funnel_shift(Op op, const Instruction& instruction, const Sources& sources) {
  const std::uint64_t both = sources[1] << 32 | static_cast<std::uint32_t>(sources[0]);
  const auto wanted = static_cast<std::uint32_t>(sources[2]);
  const std::uint32_t count = instruction.clamps ? std::min(wanted, 32U) : wanted % 32;
  return op == Op::kShfLeft ? both << count >> 32 : both >> count;
}

std::uint64_t extract_field(std::uint64_t value, std::uint8_t start, std::uint8_t length, Type type) {
  if (length == 0) return 0;
  return extend(shift_right(value, start, type), {type.kind, std::min<std::uint8_t>(length, 64)});
}

std::uint64_t insert_field(std::uint64_t field, std::uint64_t into, std::uint8_t start, std::uint8_t length) {
  const std::uint64_t mask = shift_left(shift_left(1, length) - 1, start);
  return (into & ~mask) | (shift_left(field, start) & mask);
}

std::uint64_t reverse_bits(std::uint64_t value, unsigned bits) {
  std::uint64_t reversed = 0;
  for (unsigned bit = 0; bit < bits; ++bit) reversed = reversed << 1 | (value >> bit & 1);
  return reversed;
}

// Returns the place of the highest bit that differs from the sign, or -1.
std::uint64_t find_top_bit(std::uint64_t value, const Instruction& instruction) {
  const std::uint64_t width = std::bit_width(is_less(value, 0, instruction.type) ? ~value : value);
  if (width > 0 && instruction.gives_a_shift) return instruction.type.bits - width;
  return width - 1;
}

// Each hex digit of the selector picks one of eight bytes. With its top bit set, it picks that byte's sign.
std::uint64_t permute_bytes(const Sources& sources) {
  const std::uint64_t both = sources[1] << 32 | static_cast<std::uint32_t>(sources[0]);
  std::uint64_t result = 0;
  for (unsigned place = 0; place < 4; ++place) {
    const std::uint64_t digit = sources[2] >> (4 * place) & 0xf;
    std::uint64_t byte = both >> (8 * (digit & 7)) & 0xff;
    if (digit >= 8) byte = byte >= 0x80 ? 0xff : 0;
    result |= byte << (8 * place);
  }
  return result;
}

}  // namespace

std::uint64_t integer_result(Op op, const Instruction& instruction, const Sources& sources) {
  const Type type = instruction.type;
  const std::uint64_t left = extend(sources[0], type);
  const std::uint64_t right = extend(sources[1], type);
  const auto byte = [&](std::size_t source) { return static_cast<std::uint8_t>(sources[source]); };
  switch (op) {
    case Op::kAdd:
      return left + right;
    case Op::kSub:
      return left - right;
    case Op::kMul:
      return multiply(left, right, instruction);
    case Op::kMad:
      return multiply(left, right, instruction) + sources[2];
    case Op::kDiv:
      return divide(left, right, type);
    case Op::kRem:
      return left - divide(left, right, type) * right;
    case Op::kAbs:
      return is_less(left, 0, type) ? 0 - left : left;
    case Op::kNeg:
      return 0 - left;
    case Op::kMin:
      return is_less(left, right, type) ? left : right;
    case Op::kMax:
      return is_less(left, right, type) ? right : left;
    case Op::kAnd:
      return left & right;
    case Op::kOr:
      return left | right;
    case Op::kXor:
      return left ^ right;
    case Op::kNot:
      return extend(~left, type);
    case Op::kShl:
      return shift_left(left, static_cast<std::uint32_t>(sources[1]));
    case Op::kShr:
      return shift_right(left, static_cast<std::uint32_t>(sources[1]), type);
    case Op::kShfLeft:
    case Op::kShfRight:
      return funnel_shift(op, instruction, sources);
    case Op::kPopc:
      return std::popcount(left);
    case Op::kClz:
      return type.bits - std::bit_width(left);
    case Op::kBrev:
      return reverse_bits(left, type.bits);
    case Op::kBfind:
      return find_top_bit(left, instruction);
    case Op::kBfe:
      return extract_field(left, byte(1), byte(2), type);
    case Op::kBfi:
      return insert_field(left, right, byte(2), byte(3));
    case Op::kPrmt:
      return permute_bytes(sources);
    case Op::kExch:
      return right;
    case Op::kCas:
      return left == right ? sources[2] : left;
    default:
      return left;
  }
}

}  // namespace oipcheck::backends::ptx
