#pragma once

#include "conformance/checks/finding.h"
#include "conformance/conversation/conversation.h"

namespace oipcheck::conformance {

// The steps of a fixture that repeats what a probe has found.
struct ReproSteps {
  std::vector<fixtures::Step> steps;
  bool complete = false;  // By themselves they make all of the findings, so the probe need not run again.
};

// From the record of the probe's conversation, in which it has noted the expectations that it judged by.
ReproSteps repro_steps(std::span<const Turn> record, Wire wire, const Findings& findings);

}  // namespace oipcheck::conformance
