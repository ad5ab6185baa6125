#pragma once

#include <string>
#include <vector>

#include "conformance/checks/finding.h"
#include "conformance/conversation/step_record.h"

namespace oipcheck::harness {

// Batches, waiting, copies and state; and faults that never struck, which would leave the step vacuous.
conformance::Findings judge_engine(const fixtures::Step& step, const conformance::EngineRecord& record);

// The keys that the step expects something of, for a target that cannot show them.
std::vector<std::string> engine_expectations_of(const fixtures::Step& step);

}  // namespace oipcheck::harness
