#pragma once

#include "harness/explore/plan.h"

namespace oipcheck {

// Plans that are each simpler in one way, the boldest first. Not all of them need be valid.
std::vector<Plan> simpler_plans(const Quarry& quarry, const Plan& plan);

}  // namespace oipcheck
