#include "backends/ptx/instruction.h"

#include <algorithm>
#include <vector>

#include "backends/tensor/text.h"

namespace oipcheck::backends::ptx {
namespace {

enum class Takes : std::uint8_t { kAny, kIntegers, kFloats };

struct Opcode {
  std::string_view name;
  Op op;
  unsigned sources = 0;
  Takes takes = Takes::kAny;
};

// There is one address space here, so a cvta only moves.
constexpr auto kOpcodes = std::to_array<Opcode>({
    {"mov", Op::kMov, 1},
    {"cvta", Op::kMov, 1},
    {"selp", Op::kSelp, 3},
    {"ld", Op::kLd},
    {"ldu", Op::kLd},
    {"st", Op::kSt},
    {"atom", Op::kAtom},
    {"red", Op::kAtom},
    {"bra", Op::kBra},
    {"call", Op::kCall},
    {"ret", Op::kRet},
    {"exit", Op::kExit},
    {"trap", Op::kTrap},
    {"set", Op::kSet, 2},
    {"setp", Op::kSetp, 2},
    {"brev", Op::kBrev, 1, Takes::kIntegers},
    {"bfind", Op::kBfind, 1, Takes::kIntegers},
    {"cvt", Op::kCvt, 1},
    {"add", Op::kAdd, 2},
    {"sub", Op::kSub, 2},
    {"mul", Op::kMul, 2},
    {"mad", Op::kMad, 3},
    {"div", Op::kDiv, 2},
    {"abs", Op::kAbs, 1},
    {"neg", Op::kNeg, 1},
    {"min", Op::kMin, 2},
    {"max", Op::kMax, 2},
    {"rem", Op::kRem, 2, Takes::kIntegers},
    {"and", Op::kAnd, 2, Takes::kIntegers},
    {"or", Op::kOr, 2, Takes::kIntegers},
    {"xor", Op::kXor, 2, Takes::kIntegers},
    {"not", Op::kNot, 1, Takes::kIntegers},
    {"shl", Op::kShl, 2, Takes::kIntegers},
    {"shr", Op::kShr, 2, Takes::kIntegers},
    {"shf", Op::kShfLeft, 3, Takes::kIntegers},
    {"popc", Op::kPopc, 1, Takes::kIntegers},
    {"clz", Op::kClz, 1, Takes::kIntegers},
    {"bfe", Op::kBfe, 3, Takes::kIntegers},
    {"bfi", Op::kBfi, 4, Takes::kIntegers},
    {"prmt", Op::kPrmt, 3, Takes::kIntegers},
    {"fma", Op::kMad, 3, Takes::kFloats},
    {"sqrt", Op::kSqrt, 1, Takes::kFloats},
    {"rsqrt", Op::kRsqrt, 1, Takes::kFloats},
    {"rcp", Op::kRcp, 1, Takes::kFloats},
    {"ex2", Op::kEx2, 1, Takes::kFloats},
    {"lg2", Op::kLg2, 1, Takes::kFloats},
    {"sin", Op::kSin, 1, Takes::kFloats},
    {"cos", Op::kCos, 1, Takes::kFloats},
    {"tanh", Op::kTanh, 1, Takes::kFloats},
    {"copysign", Op::kCopysign, 2, Takes::kFloats},
});

template <typename Value>
using Named = std::pair<std::string_view, Value>;

constexpr auto kInnerOps = std::to_array<Named<Op>>({{"add", Op::kAdd},
                                                     {"min", Op::kMin},
                                                     {"max", Op::kMax},
                                                     {"and", Op::kAnd},
                                                     {"or", Op::kOr},
                                                     {"xor", Op::kXor},
                                                     {"exch", Op::kExch},
                                                     {"cas", Op::kCas}});

constexpr auto kComparisons = std::to_array<Named<std::uint8_t>>({{"eq", kEqual},
                                                                  {"ne", kLess | kGreater},
                                                                  {"lt", kLess},
                                                                  {"le", kLess | kEqual},
                                                                  {"gt", kGreater},
                                                                  {"ge", kGreater | kEqual},
                                                                  {"lo", kLess},
                                                                  {"ls", kLess | kEqual},
                                                                  {"hi", kGreater},
                                                                  {"hs", kGreater | kEqual},
                                                                  {"equ", kEqual | kUnordered},
                                                                  {"neu", kLess | kGreater | kUnordered},
                                                                  {"ltu", kLess | kUnordered},
                                                                  {"leu", kLess | kEqual | kUnordered},
                                                                  {"gtu", kGreater | kUnordered},
                                                                  {"geu", kGreater | kEqual | kUnordered},
                                                                  {"num", kLess | kEqual | kGreater},
                                                                  {"nan", kUnordered}});

constexpr auto kRoundings = std::to_array<Named<Rounding>>(
    {{"rn", Rounding::kNearest}, {"rz", Rounding::kZero}, {"rm", Rounding::kDown}, {"rp", Rounding::kUp}});

constexpr auto kProductParts = std::to_array<Named<ProductPart>>(
    {{"lo", ProductPart::kLow}, {"hi", ProductPart::kHigh}, {"wide", ProductPart::kWide}});

// These name an address space, a cache, an order between threads or an accuracy. None changes a result here.
constexpr auto kIdleModifiers = std::to_array<std::string_view>(
    {"global",  "local",   "param",   "const",   "to",           "uni",        "nc",       "ca",
     "cg",      "cs",      "cv",      "lu",      "wb",           "wt",         "volatile", "weak",
     "relaxed", "acquire", "release", "acq_rel", "cta",          "gpu",        "sys",      "approx",
     "full",    "noftz",   "wrap",    "l",       "param::entry", "param::func"});

template <typename Value, std::size_t kSize>
bool look_up(const std::array<Named<Value>, kSize>& table, std::string_view name, Value& value) {
  const auto found = std::ranges::find(table, name, &Named<Value>::first);
  if (found == table.end()) return false;
  value = found->second;
  return true;
}

bool apply_modifier(std::string_view name, Instruction& instruction) {
  const Op op = instruction.op;
  if ((op == Op::kSet || op == Op::kSetp) && look_up(kComparisons, name, instruction.comparison)) return true;
  if ((op == Op::kSetp || op == Op::kAtom) && look_up(kInnerOps, name, instruction.inner)) return true;
  if (look_up(kProductParts, name, instruction.part) || look_up(kRoundings, name, instruction.rounding))
    return true;
  if (name.ends_with('i') && look_up(kRoundings, name.substr(0, name.size() - 1), instruction.rounding)) {
    instruction.rounds_to_integer = true;
  } else if (name == "ftz") {
    instruction.flushes_to_zero = true;
  } else if (name == "sat") {
    instruction.saturates = true;
  } else if (name == "relu") {
    instruction.clamps_at_zero = true;
  } else if (name == "shiftamt") {
    instruction.gives_a_shift = true;
  } else if (name == "clamp") {
    instruction.clamps = true;
  } else if (name == "r" && op == Op::kShfLeft) {
    instruction.op = Op::kShfRight;
  } else if (name == "v2" || name == "v4") {
    instruction.count = name == "v2" ? 2 : 4;
  } else {
    return std::ranges::count(kIdleModifiers, name) > 0 || name.starts_with("L1::") ||
           name.starts_with("L2::");
  }
  return true;
}

// Rules out the rare forms for which the interpreter has no arithmetic.
bool is_supported(const Instruction& instruction, Takes takes) {
  const Type type = instruction.type;
  const Op op = instruction.op;
  if (takes != Takes::kAny && type.is_float() != (takes == Takes::kFloats)) return false;
  const bool touches_memory = op == Op::kLd || op == Op::kSt || op == Op::kAtom;
  if (touches_memory && type.size_bytes() == 0) return false;
  if (instruction.count > 1 && op != Op::kLd && op != Op::kSt) return false;
  if (op == Op::kAtom && instruction.inner == Op::kMov) return false;
  if (op == Op::kSetp && type.lanes > 1) return false;
  if (op == Op::kSet && type.size_bytes() == 0) return false;
  if (op == Op::kCvt && instruction.source.lanes > 1) return false;
  if (instruction.saturates && !type.is_float() && op != Op::kCvt) return false;
  if (instruction.part == ProductPart::kWide && type.bits > 32) return false;
  const bool is_half = type.is_float() && type.bits == 16;
  return !is_half || instruction.rounding == Rounding::kNearest || instruction.rounds_to_integer;
}

}  // namespace

std::optional<Type> parse_type(std::string_view name) {
  using Kind = Type::Kind;
  if (name == "pred") return Type{Kind::kUnsigned, 1};
  if (name == "f16x2") return Type{Kind::kFloat, 16, 2};
  if (name == "bf16x2") return Type{Kind::kBrainFloat, 16, 2};
  if (name == "bf16") return Type{Kind::kBrainFloat, 16};
  if (name.empty() || name == "f8") return std::nullopt;
  const std::uint8_t bits = parse_number<std::uint8_t>(name.substr(1)).value_or(0);
  if (bits != 8 && bits != 16 && bits != 32 && bits != 64) return std::nullopt;
  if (name.front() == 'b' || name.front() == 'u') return Type{Kind::kUnsigned, bits};
  if (name.front() == 's') return Type{Kind::kSigned, bits};
  if (name.front() == 'f') return Type{Kind::kFloat, bits};
  return std::nullopt;
}

std::optional<Instruction> decode_opcode(std::string_view name) {
  const auto next_part = [&] {
    const std::string_view part = name.substr(0, name.find('.'));
    name.remove_prefix(std::min(part.size() + 1, name.size()));
    return part;
  };
  const auto* const opcode = std::ranges::find(kOpcodes, next_part(), &Opcode::name);
  if (opcode == kOpcodes.end()) return std::nullopt;
  Instruction instruction{opcode->op};
  std::vector<Type> types;
  while (!name.empty()) {
    const std::string_view part = next_part();
    if (const std::optional<Type> type = parse_type(part)) {
      types.push_back(*type);
    } else if (!apply_modifier(part, instruction)) {
      return std::nullopt;
    }
  }
  if (!types.empty()) {
    instruction.type = types.front();
    instruction.source = types.back();
  }
  if (!is_supported(instruction, opcode->takes)) return std::nullopt;
  return instruction;
}

unsigned source_count(const Instruction& instruction) {
  if (instruction.op == Op::kSetp && instruction.inner != Op::kMov) return 3;
  if (instruction.op == Op::kCvt) return instruction.type.lanes;
  if (instruction.op == Op::kShfRight) return 3;
  return std::ranges::find(kOpcodes, instruction.op, &Opcode::op)->sources;
}

}  // namespace oipcheck::backends::ptx
