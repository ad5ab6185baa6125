#pragma once

#include "harness/runner/results.h"
#include "harness/targets/target.h"

namespace oipcheck {

// Stops at the first step that fails, since later ones build on it. An error ends the whole run.
Result<CaseResult> run_case(const Case& scenario, Wire wire, Target& target);

CaseResult skipped_case(const Case& scenario, Wire wire, std::string reason);

}  // namespace oipcheck
