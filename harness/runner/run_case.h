#pragma once

#include "harness/runner/results.h"
#include "harness/targets/target.h"

namespace oipcheck {

struct RunSettings {
  bool strict = false;
  bool keep_outputs = false;
  bool keep_failures = false;
  bool expectations_only = false;  // The protocol's rules neither add a finding nor excuse one.
};

// Fills in the findings, or the reason for a skip. An error means that the target is lost.
Status run_case(const Case& scenario, Wire wire, Target& target, RunSettings settings, CaseResult& result);

// With what each of its requests has seen.
Step with_replies(Step step, const StepRecord& record);
// On that one form.
Case with_steps(Case scenario, Wire wire, std::vector<Step> steps);

}  // namespace oipcheck
