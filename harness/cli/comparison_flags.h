#pragma once

// The flags with which `diff` and `explore` say how a reference's outputs are compared.

#include "harness/cli/commands.h"
#include "harness/runner/migration.h"

namespace oipcheck::harness {

Result<Migration> migration_of(const ExploreOptions& options);

// Returns those flags, for a `rerun:` line.
std::vector<std::string> comparison_flags(const ExploreOptions& options);

}  // namespace oipcheck::harness
