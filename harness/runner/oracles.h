#pragma once

#include "fixtures/format/case.h"

namespace oipcheck {

// The case with its oracles' answers as the expected outputs. An oracle that keeps state also gets the
// model's other requests.
Result<Case> consult_oracles(Case scenario);

}  // namespace oipcheck
