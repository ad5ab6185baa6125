#pragma once

#include <string>
#include <string_view>

#include "backends/tensor/status.h"

namespace oipcheck {

// What Python 3.11 makes of datetime.fromisoformat(text).isoformat(). Digits that it would drop are an error.
Result<std::string> normalize_iso_time(std::string_view text);

}  // namespace oipcheck
