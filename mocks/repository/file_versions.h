#pragma once

// This decides whether a repository's model runs its own model files, such as ONNX, or is served from its
// signature.

#include "mocks/repository/repository_reader.h"

namespace oipcheck::mocks {

// Gives the model the versions that run their own files, or errors. Returns false if it is to be served from
// its signature instead; where it has a file, its note then says why.
bool use_model_files(const inference::ModelConfig& config, const ModelFolder& folder,
                     const std::optional<backends::RuntimeOptions>& runtime, ReadModel& model);

}  // namespace oipcheck::mocks
