#pragma once

#include "harness/runner/runner.h"

// The backend probes are the checks that `conform --library` runs on a Triton backend.
namespace oipcheck::harness {

// `holder` has the one model and no steps. The samples and the target must outlive the tasks.
std::vector<Task> backend_probe_tasks(const fixtures::Case& holder, std::span<const InferRequest> samples,
                                      Target& target, RunSettings settings);

}  // namespace oipcheck::harness
