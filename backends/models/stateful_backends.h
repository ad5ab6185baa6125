#pragma once

#include "backends/models/model_spec.h"
#include "backends/tensor/tensor.h"

// In these backends, state i is made from input i and the state before.
namespace oipcheck::backends {

Status complete_stateful(ModelSpec& spec);

Result<std::vector<Tensor>> accumulate(const ModelSpec& spec, const std::vector<Tensor>& inputs);
Result<std::vector<Tensor>> append_to_state(const ModelSpec& spec, const std::vector<Tensor>& inputs);

}  // namespace oipcheck::backends
