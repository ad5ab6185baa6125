#pragma once

#include "conformance/probes/repeatability.h"

namespace oipcheck {

// Sends the same tensors in two ways. Outputs that differ break the rule only if each way then gives
// its own answer again and again, so a model that is not deterministic raises nothing.
void expect_agreement(Trial& trial, RuleId rule, Attempt reference, Attempt other,
                      std::string_view difference);

}  // namespace oipcheck
