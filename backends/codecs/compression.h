#pragma once

// These functions compress a REST body, and choose the encoding that a request's Accept-Encoding asks for.

#include <string>
#include <string_view>

namespace oipcheck {

// Returns whichever of "gzip" and "deflate" an Accept-Encoding header ranks first, or "" for neither.
std::string_view choose_encoding(std::string_view accepted);

std::string compress(std::string_view bytes, std::string_view encoding);

}  // namespace oipcheck
