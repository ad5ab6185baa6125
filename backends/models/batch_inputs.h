#pragma once

#include <span>

#include "backends/batch/model_request.h"
#include "backends/models/model_spec.h"

namespace oipcheck::backends {

// The tensors that describe a ragged batch to the model, one for each of its batch_input targets.
std::vector<Tensor> derive_batch_inputs(const ModelSpec& spec, std::span<const ModelRequest> batch);

}  // namespace oipcheck::backends
