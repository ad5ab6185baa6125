#pragma once

#include "conformance/probes/trial.h"

namespace oipcheck {

// How `actual` differs from `expected`, either of which may be null. All values that are not finite count as
// one, since JSON may have only null for them.
std::optional<Finding> compare_output(const Tensor* expected, const Tensor* actual);

// Sends the same tensors in two ways. Outputs that differ break the trial's rule only if each way then gives
// its own answer again and again, so a model that is not deterministic raises nothing.
void expect_agreement(Trial& trial, Attempt reference, Attempt other, std::string_view difference);

}  // namespace oipcheck
