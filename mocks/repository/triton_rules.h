#pragma once

// These rules are what Triton asks of a model in a repository, beyond what check_model_config() asks of any.

#include "backends/models/model_config.h"
#include "mocks/repository/model_folder.h"

namespace oipcheck::mocks {

// Fills in the name, and the backend, platform and file name that follow from each other or from the files.
void complete_runtime(inference::ModelConfig& config, const ModelFolder& folder);

// Returns the versions in ascending order. A specific version may have no folder.
std::vector<std::int64_t> versions_to_serve(const inference::ModelConfig& config, const ModelFolder& folder);

std::vector<backends::ConfigFault> check_as_triton(const inference::ModelConfig& config,
                                                   const ModelFolder& folder);

// `model_of` gives a step's model, or null where its signature is not known.
std::vector<backends::ConfigFault> check_ensemble(
    const inference::ModelConfig& config,
    const std::function<const backends::ModelSpec*(const std::string& name)>& model_of);

}  // namespace oipcheck::mocks
