// The built-in backend `softmax`: a small classifier, for trying checks on a model that is no echo.
#pragma once

#include "backends/models/request_model.h"

namespace oipcheck::backends {

// Declares INPUT, SCORES and CLASS, or checks that the model's own tensors are like them.
Status complete_softmax(ModelSpec& spec);

// Gives the softmax of each row, and the position of its largest element. It refuses values that are not
// finite.
Responses softmax(const ModelSpec& spec, const InferRequest& request, std::int64_t rows);

}  // namespace oipcheck::backends
