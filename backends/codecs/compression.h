#pragma once

// These functions compress a REST body, and choose the encoding that a request's Accept-Encoding asks for.

#include <string>
#include <string_view>

#include "backends/tensor/status.h"

namespace oipcheck {

// Returns whichever of "gzip" and "deflate" an Accept-Encoding header ranks first, or "" for neither.
std::string_view choose_encoding(std::string_view accepted);

std::string compress(std::string_view bytes, std::string_view encoding);

// Takes gzip and deflate alike.
Result<std::string> decompress(std::string_view packed, std::size_t max_bytes);

}  // namespace oipcheck
