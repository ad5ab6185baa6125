#pragma once

#include <string>
#include <string_view>

namespace oipcheck::mocks {

// "gzip", "deflate", or empty for none: whichever an Accept-Encoding header ranks first.
std::string_view choose_encoding(std::string_view accepted);

std::string compress(std::string_view bytes, std::string_view encoding);

}  // namespace oipcheck::mocks
