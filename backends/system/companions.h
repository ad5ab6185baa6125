#pragma once

#include <string>
#include <string_view>

// A companion is a program or library that oipcheck starts or loads at run time.
namespace oipcheck {

// Returns its path in libexec/oipcheck, beside the folder of the program or of the mock's library.
std::string companion_path(std::string_view name);

}  // namespace oipcheck
