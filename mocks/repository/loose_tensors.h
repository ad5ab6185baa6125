#pragma once

// These functions mend declarations of tensors that Triton takes, though a fixture's model may not have them.

#include "backends/models/model_config.h"

namespace oipcheck::mocks {

// Keeps the first of each name, and returns a warning for each other.
std::vector<backends::ConfigFault> drop_repeated_tensors(inference::ModelConfig& config);

// If the runtime may supply tensors, or their datatypes or dims, fills those in with guesses so that the rest
// can be checked. Returns whether it is needed for any.
bool guess_at_what_the_runtime_knows(inference::ModelConfig& config);

}  // namespace oipcheck::mocks
