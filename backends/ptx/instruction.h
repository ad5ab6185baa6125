#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

// An Instruction is one line of PTX, decoded. The names and meanings are those of NVIDIA's "Parallel Thread
// Execution ISA".
namespace oipcheck::backends::ptx {

// A slot holds a register or a constant. Only as many of its low bits count as the type that reads it has.
using Slot = std::uint32_t;

struct Type {
  enum class Kind : std::uint8_t { kUnsigned, kSigned, kFloat, kBrainFloat };

  Kind kind = Kind::kUnsigned;  // Plain bits and predicates count as unsigned.
  std::uint8_t bits = 64;
  std::uint8_t lanes = 1;  // The type f16x2 has two lanes of 16 bits.

  bool is_float() const { return kind >= Kind::kFloat; }
  bool is_signed() const { return kind == Kind::kSigned; }
  unsigned size_bytes() const { return bits * lanes / 8; }
};

// Takes a name such as "u32".
std::optional<Type> parse_type(std::string_view name);

// clang-format off
enum class Op : std::uint8_t {
  // These move data or choose the next instruction.
  kMov, kPack, kUnpack, kSelp, kLd, kSt, kAtom, kCopyLocal, kBra, kCall, kRet, kExit, kTrap, kUnsupported,
  // These compute one result from their sources.
  kSet, kSetp, kCvt, kAdd, kSub, kMul, kMad, kDiv, kRem, kAbs, kNeg, kMin, kMax,
  kAnd, kOr, kXor, kNot, kShl, kShr, kShfLeft, kShfRight, kPopc, kClz, kBrev, kBfind, kBfe, kBfi, kPrmt, kExch, kCas,
  kSqrt, kRsqrt, kRcp, kEx2, kLg2, kSin, kCos, kTanh, kCopysign,
};
// clang-format on

// An integer product keeps its low half, its high half or both.
enum class ProductPart : std::uint8_t { kLow, kHigh, kWide };

enum class Rounding : std::uint8_t { kNearest, kZero, kDown, kUp };

// A comparison is the set of these outcomes for which it holds.
inline constexpr std::uint8_t kLess = 1;
inline constexpr std::uint8_t kEqual = 2;
inline constexpr std::uint8_t kGreater = 4;
inline constexpr std::uint8_t kUnordered = 8;

struct Instruction {
  Op op = Op::kUnsupported;
  Op inner = Op::kMov;  // This is what an atom does, or how a setp joins its third source.
  Type type;
  Type source;  // Only a cvt or a set reads another type than it writes.
  ProductPart part = ProductPart::kLow;
  Rounding rounding = Rounding::kNearest;
  std::uint8_t comparison = 0;
  bool rounds_to_integer = false;
  bool flushes_to_zero = false;
  bool saturates = false;
  bool clamps_at_zero = false;
  bool gives_a_shift = false;  // A bfind counts from the top.
  bool clamps = false;         // The count of a funnel shift is clamped, not wrapped.
  std::uint8_t count = 1;      // A vector has so many elements.

  // The instruction runs if the guard's predicate has the wanted value.
  Slot guard = 0;
  bool guard_wants = false;

  // A store has its values in `from`. An address is the slot `base` plus `offset`.
  std::array<Slot, 4> to{};
  std::array<Slot, 4> from{};
  Slot base = 0;
  // It is also the target of a jump, the size of a copy, and the number of an unsupported instruction's text.
  std::uint64_t offset = 0;
};

// Decodes a name with its modifiers, such as "ld.global.v4.u32". Returns nothing if it is not supported.
std::optional<Instruction> decode_opcode(std::string_view name);

// Returns how many sources follow the destination of an instruction that computes.
unsigned source_count(const Instruction& instruction);

}  // namespace oipcheck::backends::ptx
