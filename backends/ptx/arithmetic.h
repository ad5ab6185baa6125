#pragma once

#include "backends/ptx/instruction.h"

// These functions work out the result of one instruction, on the bits that its slots hold.
namespace oipcheck::backends::ptx {

using Sources = std::array<std::uint64_t, 4>;

// Keeps as many low bits as the type has, and extends them to 64 by its sign.
inline std::uint64_t extend(std::uint64_t value, Type type) {
  const unsigned unused = 64 - type.bits * type.lanes;
  if (type.is_signed()) return static_cast<std::int64_t>(value << unused) >> unused;
  return value << unused >> unused;
}

// These two do `op` with the instruction's type and modifiers. An atom passes its inner one.
std::uint64_t integer_result(Op op, const Instruction& instruction, const Sources& sources);
std::uint64_t float_result(Op op, const Instruction& instruction, const Sources& sources);

// Returns kLess, kEqual, kGreater or kUnordered.
std::uint8_t compare_floats(const Instruction& instruction, std::uint64_t left, std::uint64_t right);

std::uint64_t convert(const Instruction& instruction, const Sources& sources);

// Returns the bits of the nearest value of a type of floats.
std::uint64_t float_bits(double value, Type type);

}  // namespace oipcheck::backends::ptx
