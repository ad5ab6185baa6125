#pragma once

#include <vector>

#include "backends/models/model_spec.h"

namespace oipcheck {

// The models that need no declaration.
const std::vector<ModelSpec>& builtin_models();

}  // namespace oipcheck
