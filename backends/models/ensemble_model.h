// An ensemble computes nothing itself. It passes a request's tensors through its steps, which are other
// models.
#pragma once

#include "backends/models/model.h"

namespace oipcheck::backends {

inline constexpr std::string_view kEnsembleBackend = "ensemble";

// Returns a text such as "step 2 (model 'net')".
std::string describe_step(const ModelSpec& ensemble, std::size_t step);

std::unique_ptr<Model> make_ensemble_model(const ModelSpec& spec, ModelResources resources);

}  // namespace oipcheck::backends
