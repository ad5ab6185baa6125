#pragma once

// The shrinker proposes simpler plans, of which the explorer keeps those that still fail.

#include "harness/explore/plan.h"

namespace oipcheck::harness {

// Returns plans that are each simpler in one way, the boldest first. Not all of them need be valid.
std::vector<Plan> simpler_plans(const ExploredModel& explored, const Plan& plan);

}  // namespace oipcheck::harness
