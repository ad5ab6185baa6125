#pragma once

// What a run has left unchecked. Exit status 0 says that something was checked and was right.

#include "harness/runner/results.h"

namespace oipcheck::harness {

// Why a run with no failure still cannot pass, if so. The model may be right or broken, and to say either
// would be a guess.
std::optional<std::string> why_no_verdict(const RunResult& run);

// One sentence on the probes that --sample or --echo would add, if there are any.
std::optional<std::string> what_flags_would_add(const RunResult& run);

}  // namespace oipcheck::harness
