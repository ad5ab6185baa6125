#pragma once

#include "fixtures/format/case.h"

namespace oipcheck::harness {

// The case with its oracles' answers as the expected outputs. An oracle that keeps state also gets the
// model's other requests.
Result<fixtures::Case> consult_oracles(fixtures::Case scenario);

}  // namespace oipcheck::harness
