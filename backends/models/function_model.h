#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "backends/models/model.h"
#include "backends/models/model_spec.h"

namespace oipcheck::backends {

// From the batched inputs (declared ones, states, controls, batch inputs) to the batched outputs and next
// states, by name.
using ModelFunction = std::function<Result<std::vector<Tensor>>(const ModelSpec&, std::vector<Tensor>)>;

// Collector, function, responder. The function computes on the host; its tensors are moved from and to
// the places that `spec.memory` names, which stands in for a kernel that works there.
std::unique_ptr<Model> make_function_model(ModelSpec spec, ModelFunction function, ModelResources resources);

}  // namespace oipcheck::backends
