#pragma once

#include <span>

#include "backends/batch/model_request.h"
#include "backends/models/model_spec.h"

// A batch input is a tensor that the server adds to describe a ragged batch to the model.
namespace oipcheck::backends {

// Returns one tensor for each of the model's batch_input targets.
std::vector<Tensor> derive_batch_inputs(const ModelSpec& spec, std::span<const ModelRequest> batch);

}  // namespace oipcheck::backends
