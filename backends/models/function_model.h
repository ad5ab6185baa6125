#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "backends/models/model.h"
#include "backends/models/model_spec.h"

// A function model wraps a plain function of batched tensors as a Model.
namespace oipcheck::backends {

// Maps the batched inputs (declared ones, states, controls, batch inputs) to the batched outputs and next
// states, by name.
using ModelFunction = std::function<Result<std::vector<Tensor>>(const ModelSpec&, std::vector<Tensor>)>;

// A batch passes through the collector, the function and the responder. The function computes on the host;
// its tensors are moved from and to the places that `spec.memory` names, which stands in for a kernel that
// works there.
std::unique_ptr<Model> make_function_model(ModelSpec spec, ModelFunction function, ModelResources resources);

}  // namespace oipcheck::backends
