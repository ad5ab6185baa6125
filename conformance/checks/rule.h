#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace oipcheck::conformance {

// A broken MUST fails and a broken SHOULD warns. A broken EXT fails if its extension is advertised.
enum class Level : std::uint8_t { kMust, kShould, kExt };
enum class Scope : std::uint8_t { kBoth, kRest, kGrpc, kBackend };

constexpr std::string_view name_of(Level level) {
  return std::array{"MUST", "SHOULD", "EXT"}.at(static_cast<std::size_t>(level));
}

constexpr std::string_view name_of(Scope scope) {
  return std::array{"both", "REST", "gRPC", "backend"}.at(static_cast<std::size_t>(scope));
}

struct Rule {
  std::string_view id;
  Level level;
  Scope scope;
  std::string_view statement;
  std::string_view source;
  std::string_view remedy;
};

}  // namespace oipcheck::conformance
