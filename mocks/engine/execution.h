#pragma once

#include <vector>

#include "backends/models/model.h"
#include "mocks/engine/job.h"

namespace oipcheck {

// Places the jobs' inputs, runs the model, and returns when every job has been answered. A sequence's
// state changes only if its request succeeds, and before its caller hears of that.
void execute_batch(const ModelSpec& spec, Model& model, const ModelResources& resources,
                   std::vector<Job> jobs);

}  // namespace oipcheck
