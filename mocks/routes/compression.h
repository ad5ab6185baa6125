#pragma once

// These functions compress a REST reply as the request's Accept-Encoding header asks.

#include <string>
#include <string_view>

namespace oipcheck::mocks {

// Returns whichever of "gzip" and "deflate" an Accept-Encoding header ranks first, or "" for neither.
std::string_view choose_encoding(std::string_view accepted);

std::string compress(std::string_view bytes, std::string_view encoding);

}  // namespace oipcheck::mocks
