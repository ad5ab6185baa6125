#pragma once

// The files that --save-outputs writes.

#include "harness/runner/results.h"

namespace oipcheck::harness {

// Writes FOLDER/ID.N.npz for the case's Nth reply, if that had outputs.
Status save_outputs(const std::string& folder, const CaseResult& result);

}  // namespace oipcheck::harness
