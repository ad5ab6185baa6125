// The relation between two ways to send the same tensors.
#pragma once

#include "conformance/probes/probe_context.h"

namespace oipcheck::conformance {

// Both must succeed, and their outputs must agree but for the last bits of floats.
void expect_agreement(ProbeContext& probe, RuleId rule, ValidRequest reference, ValidRequest other,
                      std::string_view difference);

}  // namespace oipcheck::conformance
