#pragma once

#include <cstdint>
#include <set>

namespace oipcheck::backends::cudart {

// Returns the words in the static variables of the library that holds an address, and those at the start of
// all that these point to. A resource among them may belong to a static object, whose destructor has yet to
// run.
std::set<std::uintptr_t> words_held_by_statics(const void* address_in_library);

}  // namespace oipcheck::backends::cudart
