#pragma once

// `run --update` runs each case that has a snapshot twice over: first to record it, and then like any other
// case. So its verdict is that of the next run.

#include "harness/runner/runner.h"

namespace oipcheck::harness {

// Returns a task for each form of those cases that have a snapshot. Its id is that of the usual task, with a
// prefix.
std::vector<Task> recording_tasks(std::span<const fixtures::Case> cases, Target& target,
                                  RunSettings settings);

// Runs those of the recording tasks whose usual task is selected, writes the snapshots that are missing or
// fail, and prints what it has done. It fails if a file cannot be written or the target is lost.
Status update_snapshots(std::span<const Task> recordings, std::span<const Task> selected,
                        std::span<const fixtures::Case> cases);

}  // namespace oipcheck::harness
