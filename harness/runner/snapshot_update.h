#pragma once

// What `run --update` makes of the outputs that a case has had on each form. Nothing here writes a file.

#include "harness/runner/runner.h"

namespace oipcheck::harness {

struct SnapshotChange {
  std::string path;
  std::vector<Tensor> outputs;  // These are to be written, unless there is an obstacle.
  std::string change;  // This says how they differ from the present snapshot. It is empty if there is none.
  std::string obstacle;
};

// `results` are those of one whole case, run with `records_snapshots`. A snapshot that they all meet is left
// out.
std::vector<SnapshotChange> snapshot_changes(const fixtures::Case& scenario,
                                             std::span<const CaseResult> results);

// Returns the snapshots beside the cases' files that no case has, if their fixture is among those files or is
// gone.
std::vector<std::string> orphaned_snapshots(std::span<const fixtures::Case> cases);

}  // namespace oipcheck::harness
