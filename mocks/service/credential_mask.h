#pragma once

// The mask keeps a request's credentials out of its journal entry.

#include "mocks/service/journal.h"

namespace oipcheck::mocks {

// Masks the value of each header whose name suggests a credential, there and wherever else the entry has it.
// The token after a scheme such as "Bearer", and each cookie's value, are masked on their own too.
// Returns what masks the same in the text of a later error.
std::function<void(std::string&)> mask_credentials(JournalEntry& entry);

}  // namespace oipcheck::mocks
