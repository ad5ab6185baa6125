#pragma once

#include <string>
#include <string_view>

namespace oipcheck {

// A program or library in libexec/oipcheck, beside the folder of the program or of the mock's library.
std::string companion_path(std::string_view name);

}  // namespace oipcheck
