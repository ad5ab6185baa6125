#pragma once

#include <algorithm>
#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "backends/tensor/text.h"

// Headers are the names and values that go with an HTTP message or a gRPC call, in their order.
namespace oipcheck {

using Headers = std::vector<std::pair<std::string, std::string>>;

// Returns the first value under a name, in any letter case.
inline std::optional<std::string_view> find_header(const Headers& headers, std::string_view name) {
  for (const auto& [key, value] : headers) {
    if (key.size() == name.size() && to_lower(key) == to_lower(name)) return value;
  }
  return std::nullopt;
}

// The mock marks a reply whose outputs no model has computed with this header, or on gRPC this trailer.
inline constexpr const char* kMadeUpHeader = "oipcheck-made-up";

// This stands in for a credential in a report or in the mock's journal.
inline constexpr const char* kMask = "***";

// Whether the name of a header suggests that its value is a secret.
inline bool names_a_credential(std::string_view name) {
  constexpr std::array kWords{"auth", "token", "key", "secret", "cookie", "pass", "credential", "jwt"};
  const std::string lower = to_lower(name);
  return std::ranges::any_of(kWords, [&](const char* word) { return lower.find(word) != std::string::npos; });
}

}  // namespace oipcheck
