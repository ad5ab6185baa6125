#pragma once

#include "conformance/probes/repeatability.h"

namespace oipcheck::conformance {

// Sends the same tensors in two ways. Outputs that differ break the rule only if each way then gives
// its own answer again and again, so a model that is not deterministic raises nothing.
void expect_agreement(ProbeContext& probe, RuleId rule, ValidRequest reference, ValidRequest other,
                      std::string_view difference);

}  // namespace oipcheck::conformance
