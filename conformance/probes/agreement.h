#pragma once

#include "conformance/probes/trial.h"

namespace oipcheck {

// Replicas of a model on different hardware may round differently, and a form may always reach the same one.
inline std::optional<Tolerance> tolerance_of_replicas(DataType datatype) {
  if (!is_float(datatype)) return std::nullopt;
  return Tolerance{.ulp = 2};
}

// How an output differs between two replies, either of which may lack it. All values that are not finite
// count as one, since JSON may have only null for them, and floats may differ in their last bit.
std::optional<Finding> compare_named(const Reply& expected, const Reply& actual, const std::string& name);

// Sends the same tensors in two ways. Outputs that differ break the rule only if each way then gives
// its own answer again and again, so a model that is not deterministic raises nothing.
void expect_agreement(Trial& trial, RuleId rule, Attempt reference, Attempt other,
                      std::string_view difference);

}  // namespace oipcheck
