#pragma once

// How `diff` runs a fixture's case, as against one that it has generated.

#include "harness/runner/reference.h"

namespace oipcheck::harness {

// Sends a fixture's case to the reference and then to the target, and fills in how they differ. An error
// means that one of them is lost.
Status diff_case(const fixtures::Case& fixture, Wire wire, const Reference& reference, Target& target,
                 RunSettings settings, CaseResult& result);

}  // namespace oipcheck::harness
