#pragma once

#include <string>
#include <string_view>

#include "backends/tensor/status.h"

// Base64, as JSON and MLServer use it to carry bytes.
namespace oipcheck {

std::string to_base64(std::string_view bytes);

// Takes only what to_base64() writes: the standard alphabet, padded, with no white space.
Result<std::string> from_base64(std::string_view text);

}  // namespace oipcheck
