#pragma once

#include <string>
#include <string_view>

#include "backends/tensor/status.h"

// This header reads dates and times in ISO 8601, for MLServer's content type `datetime`.
namespace oipcheck {

// Returns what Python 3.11 makes of datetime.fromisoformat(text).isoformat(). Digits that it would drop are
// an error.
Result<std::string> normalize_iso_time(std::string_view text);

}  // namespace oipcheck
