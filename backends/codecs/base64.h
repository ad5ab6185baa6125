#pragma once

#include <string>
#include <string_view>

#include "backends/tensor/status.h"

// These functions encode and decode Base64, which JSON and MLServer use to carry bytes.
namespace oipcheck {

std::string to_base64(std::string_view bytes);

// Takes only what to_base64() writes: the standard alphabet, padded, with no white space.
Result<std::string> from_base64(std::string_view text);

}  // namespace oipcheck
