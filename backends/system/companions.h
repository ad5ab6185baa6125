#pragma once

#include <string>
#include <string_view>

// A companion is a program or library that oipcheck starts or loads at run time.
namespace oipcheck {

// The folder above that of the program, or of the mock's library.
std::string installation_prefix();

// Returns its path in libexec/oipcheck, below that folder.
std::string companion_path(std::string_view name);

}  // namespace oipcheck
