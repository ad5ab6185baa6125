#pragma once

#include "harness/explore/plan.h"

namespace oipcheck::harness {

// Decides what the model's answers are to be held against. `given` is the user's choice, if any.
Result<ExploredModel> prepare_to_explore(conformance::ModelUnderTest tested,
                                         std::optional<backends::ModelSpec> own, Target& target,
                                         const std::optional<Reference>& given);

// "by its echo"
std::string how_it_is_judged(const ExploredModel& explored);

}  // namespace oipcheck::harness
