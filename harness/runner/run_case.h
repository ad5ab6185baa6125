#pragma once

#include "harness/runner/results.h"
#include "harness/targets/target.h"

namespace oipcheck {

struct RunSettings {
  bool strict = false;
  bool keep_outputs = false;
};

// Fills in the findings, or the reason for a skip. An error means that the target is lost.
Status run_case(const Case& scenario, Wire wire, Target& target, RunSettings settings, CaseResult& result);

}  // namespace oipcheck
