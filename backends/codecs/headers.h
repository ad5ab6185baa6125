#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "backends/tensor/text.h"

namespace oipcheck {

using Headers = std::vector<std::pair<std::string, std::string>>;

// The first value under a name, in any letter case.
inline std::optional<std::string_view> find_header(const Headers& headers, std::string_view name) {
  for (const auto& [key, value] : headers) {
    if (key.size() == name.size() && to_lower(key) == to_lower(name)) return value;
  }
  return std::nullopt;
}

}  // namespace oipcheck
