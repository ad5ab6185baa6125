#pragma once

// A baseline is a known-failures file that is made from a run. Each entry covers one finding of one case on
// one form, by as much of its message as will be the same next time, so that a new fault still fails.

#include "harness/runner/known_failures.h"

namespace oipcheck::harness {

class Baseline {
 public:
  // These are the entries that the file has had. Those that still serve are kept, with their reasons.
  explicit Baseline(std::vector<fixtures::KnownFailure> earlier) : earlier_(std::move(earlier)) {}

  // Give it each result before any known failure has been applied.
  void add(const CaseResult& result);

  std::vector<fixtures::KnownFailure> entries(const CaseIds& ids) const;
  std::vector<fixtures::KnownFailure> dropped_entries(const CaseIds& ids) const;

 private:
  KnownFailures earlier_;
  std::vector<std::string> judged_ids_;
  std::vector<fixtures::KnownFailure> added_;
};

// Returns the pieces of a message's first line that lie between what changes from run to run, such as ports,
// times and ids. Every number is taken to change, apart from a status, unless `keeps_small_numbers`.
std::vector<std::string> steady_pieces(std::string_view message, bool keeps_small_numbers);

}  // namespace oipcheck::harness
