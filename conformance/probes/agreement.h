#pragma once

#include "conformance/probes/trial.h"

namespace oipcheck {

// How an output differs between two replies, either of which may lack it. All values that are not finite
// count as one, since JSON may have only null for them.
std::optional<Finding> compare_named(const Reply& expected, const Reply& actual, const std::string& name);

// Sends the same tensors in two ways. Outputs that differ break the rule only if each way then gives
// its own answer again and again, so a model that is not deterministic raises nothing.
void expect_agreement(Trial& trial, RuleId rule, Attempt reference, Attempt other,
                      std::string_view difference);

}  // namespace oipcheck
