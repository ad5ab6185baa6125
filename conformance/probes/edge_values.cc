#include "conformance/probes/edge_values.h"

#include <limits>

#include "backends/tensor/tensor.h"

namespace oipcheck::conformance {
namespace {

using namespace std::string_literals;

template <typename T>
EdgeValues values(DataType datatype, std::string_view kind, std::initializer_list<T> list) {
  EdgeValues edge{fmt::format("{}-{}", name_of(datatype), kind), datatype};
  for (const T& value : list) {
    std::string& element = edge.elements.emplace_back();
    if constexpr (std::is_same_v<T, std::string>) {
      store(static_cast<std::uint32_t>(value.size()), element);
      element += value;
    } else {
      store(value, element);
    }
  }
  return edge;
}

template <typename T>
void add_integers(DataType datatype, std::vector<EdgeValues>& all) {
  constexpr T kLow = std::numeric_limits<T>::min();
  constexpr T kHigh = std::numeric_limits<T>::max();
  if constexpr (sizeof(T) == 8) {
    constexpr T kLastExactDouble = T{1} << 53;
    all.push_back(values<T>(datatype, "past-32-bits",
                            {0, T{1} << 31, (T{1} << 32) + 1, kLastExactDouble - 1,
                             std::is_signed_v<T> ? 1 - kLastExactDouble : 1}));
    all.push_back(values<T>(datatype, "limits",
                            {kLastExactDouble + 1, kHigh, kLow, kHigh - 1, kLow + 1, kHigh / 2 + 2}));
    all.back().beyond_doubles = true;
  } else {
    all.push_back(values<T>(datatype, "limits", {kLow, kHigh, 0, kHigh - 1, kLow + 1, kHigh / 2 + 2}));
  }
}

// IEEE 754 bit patterns with `fraction_bits` after the exponent.
template <typename Bits>
void add_floats(DataType datatype, int fraction_bits, std::initializer_list<Bits> hard_to_print,
                std::vector<EdgeValues>& all) {
  const auto bits = [](std::uint64_t value) { return static_cast<Bits>(value); };
  const std::uint64_t sign = std::uint64_t{1} << (8 * sizeof(Bits) - 1);
  const std::uint64_t least_normal = std::uint64_t{1} << fraction_bits;
  const std::uint64_t infinity = sign - least_normal;
  const std::uint64_t nan = infinity | least_normal >> 1;
  all.push_back(values<Bits>(datatype, "fractions", hard_to_print));
  all.push_back(values<Bits>(datatype, "limits",
                             {bits(infinity - 1), bits(sign | (infinity - 1)), bits(least_normal), 0}));
  all.push_back(values<Bits>(datatype, "denormals", {1, bits(least_normal - 1), bits(sign | 3)}));
  all.push_back(values<Bits>(datatype, "negative-zero", {bits(sign), 0}));
  all.push_back(
      values<Bits>(datatype, "nan-and-infinity", {bits(nan), bits(infinity), bits(sign | infinity)}));
  // None signals: Python's protobuf quiets those before a server sees them.
  all.push_back(values<Bits>(datatype, "nan-payloads", {bits(nan | 5), bits(sign | nan)}));
}

}  // namespace

std::vector<EdgeValues> edge_values() {
  using enum DataType;
  std::vector<EdgeValues> all{values<bool>(kBool, "both", {true, false, false, true, true})};
  for (const DataType datatype : kDataTypes) {
    if (is_integer(datatype)) visit_integer(datatype, [&]<typename T>(T) { add_integers<T>(datatype, all); });
  }
  // One tenth, minus one third, and the neighbour of one; then values that need every digit.
  add_floats<std::uint16_t>(kFp16, 10, {0x2e66, 0xb555, 0x3c01}, all);
  add_floats<std::uint16_t>(kBf16, 7, {0x3dcd, 0xbeab, 0x3f81}, all);
  add_floats<std::uint32_t>(kFp32, 23,
                            {0x3dcccccd, 0xbeaaaaab, 0x3f800001, 0x4b7fffff, 0x15ae43fd, 0x447a0001}, all);
  add_floats<std::uint64_t>(kFp64, 52,
                            {0x3fb999999999999a, 0xbfd5555555555555, 0x3ff0000000000001, 0x433fffffffffffff,
                             0x3fd3333333333334, 0x44b52d02c7e14af6},
                            all);
  all.insert(all.end(),
             {
                 values<std::string>(kBytes, "text", {"p", "", "two words ", "123", "null", "aGk="}),
                 values<std::string>(kBytes, "punctuation",
                                     {R"("quoted")", R"(back\slash\n)", "</a>&%41", "[1,2]", "\t\r\n"}),
                 values<std::string>(kBytes, "unicode", {"é", "e\u0301", "請求", "😀", "\u2028\ufeff"}),
                 values<std::string>(kBytes, "all-empty", {""}),
                 values<std::string>(kBytes, "nul", {"a\0b"s, "end\0"s, "\0"s}),
                 values<std::string>(kBytes, "not-utf-8", {"\xff\xfe", "\xc3", "ok"}),
                 values<std::string>(kBytes, "long", {std::string(70'000, 'x') + "end", "short"}),
             });
  return all;
}

}  // namespace oipcheck::conformance
