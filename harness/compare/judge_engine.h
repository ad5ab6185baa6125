#pragma once

// Holds what happened inside the embedded engine against what a step expects of it.

#include <string>
#include <vector>

#include "conformance/checks/finding.h"
#include "conformance/conversation/step_record.h"

namespace oipcheck::harness {

// Checks the batches, the waiting, the copies, the state and the inner tensors. An injected failure that
// never struck is a finding too, since the step has then tested nothing.
conformance::Findings judge_engine(const fixtures::Step& step, const conformance::EngineRecord& record);

// Returns the keys that the step expects something of, for a target that cannot show them.
std::vector<std::string> engine_expectations_of(const fixtures::Step& step);

}  // namespace oipcheck::harness
