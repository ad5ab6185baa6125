#pragma once

#include <span>
#include <string>
#include <vector>

#include "fixtures/format/known_failures.h"
#include "harness/runner/results.h"

// What the entries of a known-failures file do to a run. docs/cli.md has the rules.
namespace oipcheck {

// Marks the findings that an entry covers as known, and perhaps fails a case that an entry lists for nothing.
void apply_known_failures(std::span<const KnownFailure> known, CaseResult& result, bool finds_stale = true);

struct CaseIds {
  std::vector<std::string> all;
  std::vector<std::string> filtered_out;
  bool in_other_shards = false;  // Some of those are.
};

// A failed result for each entry that matches no case, or names a rule that held wherever the entry matches.
std::vector<CaseResult> stale_known_failures(std::span<const KnownFailure> known, const CaseIds& ids,
                                             const RunResult& run);

}  // namespace oipcheck
