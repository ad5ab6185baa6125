#pragma once

// A Wire is a form in which a request can reach a model. Code asks for one of its traits, and
// names a form only where it is about that very form.

#include <array>
#include <cstdint>
#include <string_view>

namespace oipcheck {

enum class Wire : std::uint8_t { kDirect, kRestJson, kRestBinary, kGrpcTyped, kGrpcRaw, kCount };
enum class Transport : std::uint8_t { kNone, kRest, kGrpc };

// How the elements of a tensor travel.
enum class Encoding : std::uint8_t {
  kNone,  // They are not encoded at all.
  kJson,
  kTypedFields,
  kBytes,
};

struct WireTraits {
  Wire wire;
  std::string_view name;
  Transport transport;
  Encoding encoding;
  Wire sibling;       // The other form of its transport.
  bool is_extension;  // A server need not have it.
};

inline constexpr auto kWireTraits = std::to_array<WireTraits>({
    {Wire::kDirect, "direct", Transport::kNone, Encoding::kNone, Wire::kDirect, false},
    {Wire::kRestJson, "rest-json", Transport::kRest, Encoding::kJson, Wire::kRestBinary, false},
    {Wire::kRestBinary, "rest-binary", Transport::kRest, Encoding::kBytes, Wire::kRestJson, true},
    {Wire::kGrpcTyped, "grpc-typed", Transport::kGrpc, Encoding::kTypedFields, Wire::kGrpcRaw, false},
    {Wire::kGrpcRaw, "grpc-raw", Transport::kGrpc, Encoding::kBytes, Wire::kGrpcTyped, false},
});

// Returns one column of kWireTraits.
template <typename T>
constexpr auto of_each_wire(T WireTraits::* trait) {
  std::array<T, kWireTraits.size()> column{};
  for (std::size_t row = 0; row < column.size(); ++row) column.at(row) = kWireTraits.at(row).*trait;
  return column;
}

inline constexpr auto kWires = of_each_wire(&WireTraits::wire);
inline constexpr auto kWireNames = of_each_wire(&WireTraits::name);

consteval bool each_wire_has_its_row() {
  for (std::size_t row = 0; row < kWires.size(); ++row) {
    if (kWires.at(row) != static_cast<Wire>(row)) return false;
  }
  return kWires.size() == static_cast<std::size_t>(Wire::kCount);
}
static_assert(each_wire_has_its_row());

constexpr const WireTraits& traits_of(Wire wire) { return kWireTraits.at(static_cast<std::size_t>(wire)); }
constexpr std::string_view name_of(Wire wire) { return traits_of(wire).name; }
constexpr Transport transport_of(Wire wire) { return traits_of(wire).transport; }
constexpr Encoding encoding_of(Wire wire) { return traits_of(wire).encoding; }

}  // namespace oipcheck
