#pragma once

#include "fixtures/format/known_failures.h"
#include "harness/runner/glob_index.h"
#include "harness/runner/results.h"

namespace oipcheck::harness {

// The ids of a run's cases, before and after the filters.
struct CaseIds {
  std::vector<std::string> all;
  std::vector<std::string> filtered_out;
  bool in_other_shards = false;  // Some of those that are filtered out run in another shard.
};

// What the entries of a known-failures file do to one run. docs/cli.md has the rules.
class KnownFailures {
 public:
  explicit KnownFailures(std::vector<fixtures::KnownFailure> entries = {});

  // Marks the findings that an entry covers as known. With `finds_stale`, it also fails a case that an entry
  // lists for nothing.
  void apply(CaseResult& result, bool finds_stale);

  // Call it once every result has been through apply(). It gives a failed result for each entry that matches
  // no case, or that names a rule which held wherever the entry matches.
  std::vector<CaseResult> stale_entries(const CaseIds& ids, bool run_is_complete) const;

  // Returns the entries that have covered a finding, and those whose cases exist but are not among the
  // judged.
  std::vector<fixtures::KnownFailure> entries_to_keep(std::span<const std::string> judged_ids,
                                                      const CaseIds& ids) const;

  const std::vector<fixtures::KnownFailure>& entries() const { return entries_; }

 private:
  // What the run has shown of one entry.
  struct Use {
    bool covered_a_finding = false;
    bool saw_its_rule_checked = false;
  };

  std::set<std::size_t> entries_matching_any(std::span<const std::string> ids) const;

  std::vector<fixtures::KnownFailure> entries_;
  GlobIndex index_;
  std::vector<Use> uses_;
};

}  // namespace oipcheck::harness
