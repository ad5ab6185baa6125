#pragma once

#include "backends/models/model_config.h"
#include "backends/models/model_file.h"
#include "backends/runtimes/runtime_options.h"

// These functions open a model file with the runtime that suits it.
namespace oipcheck::backends {

// Returns the backend that a file's name stands for, or an empty name if there is none.
std::string_view backend_for(const std::string& path);

// Whether the configuration names a backend that runs a file, or ONNX Runtime's platform and no backend.
bool runs_a_file(const inference::ModelConfig& config);

// Reads the signature, and fills in what the configuration leaves to the file. An error names the file. With
// no path, a tokenizer has the built-in model.
Result<std::shared_ptr<const ModelFile>> open_model_file(inference::ModelConfig& config,
                                                         const ModelSource& source,
                                                         const RuntimeOptions& options);

// Returns what a file serves with no configuration: one model named after it, or a tokenizer's two.
Result<std::vector<ModelSpec>> models_in_file(const ModelSource& source, const RuntimeOptions& options);

// Opens an ONNX file as a model that answers whatever ONNX Runtime does, even where the file declares another
// shape.
Result<ModelSpec> oracle_in_file(const ModelSource& source, const RuntimeOptions& options);

}  // namespace oipcheck::backends
