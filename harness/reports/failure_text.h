#pragma once

#include <string>
#include <vector>

#include "harness/runner/results.h"

namespace oipcheck {

// The flags that a rerun needs to meet the same target, word by word.
using RerunFlags = std::vector<std::string>;

// "fixtures/batching/split.yaml:21:25": the first finding's place.
std::string place_of(const CaseResult& result);

// A shell command that runs just this case.
std::string rerun_command(const CaseResult& result, const RerunFlags& flags);

// The findings and the rerun command, as indented lines.
std::string failure_details(const CaseResult& result, const RerunFlags& flags);

}  // namespace oipcheck
