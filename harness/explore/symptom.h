#pragma once

#include "backends/codecs/wire.h"
#include "conformance/checks/finding.h"

namespace oipcheck::harness {

// Whether an output has other elements, or another shape.
bool is_a_difference(const conformance::Finding& finding);

// What must stay the same while a failure is shrunk.
std::string kind_of_symptom(const conformance::Finding& finding);

// Finer than that: findings with the same one are taken to have the same cause.
std::string signature_of_symptom(const conformance::Finding& finding, Wire wire);

}  // namespace oipcheck::harness
