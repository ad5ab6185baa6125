#pragma once

#include "harness/explore/plan.h"

namespace oipcheck {

// Decides what the model's answers are to be held against. `given` is the user's choice, if any.
Result<Quarry> make_quarry(Subject subject, std::optional<ModelSpec> own, Target& target,
                           const std::optional<Reference>& given);

// "by its echo"
std::string how_it_is_judged(const Quarry& quarry);

}  // namespace oipcheck
