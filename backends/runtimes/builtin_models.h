#pragma once

#include <vector>

#include "backends/models/model_spec.h"

namespace oipcheck::backends {

// The built-in models are those that need no declaration.
const std::vector<ModelSpec>& builtin_models();

}  // namespace oipcheck::backends
