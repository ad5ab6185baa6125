#pragma once

#include "harness/runner/results.h"
#include "harness/targets/target.h"

namespace oipcheck {

// Fills in the findings, or the reason for a skip. An error means that the target is lost.
Status run_case(const Case& scenario, Wire wire, Target& target, bool strict, CaseResult& result);

}  // namespace oipcheck
