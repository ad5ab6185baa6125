#pragma once

// Admission is the check of a request against its model's configuration, before the request may wait for a
// batch.

#include "backends/models/model_spec.h"
#include "mocks/engine/job.h"

namespace oipcheck::mocks {

// Checks a request against its model, and makes it a job that lacks only its callback, time and memory.
Result<Job> admit(const backends::ModelSpec& model, InferRequest request,
                  std::shared_ptr<InnerTensors> inner = nullptr);

// Makes a job that has run the next step of its iterative sequence.
Status prepare_next_iteration(const backends::ModelSpec& model, Job& job);

}  // namespace oipcheck::mocks
