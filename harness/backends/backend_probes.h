#pragma once

#include "harness/runner/runner.h"

namespace oipcheck::harness {

// The probes of `conform --library`. The case has the one model and no steps. All must outlive the tasks.
std::vector<Task> backend_probe_tasks(const fixtures::Case& holder, std::span<const InferRequest> samples,
                                      Target& target, RunSettings settings);

}  // namespace oipcheck::harness
