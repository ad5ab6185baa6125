#pragma once

#include "backends/models/model_config.h"
#include "backends/models/model_file.h"
#include "backends/runtimes/runtime_options.h"

// The tokenizer backend serves a SentencePiece file as a preprocessing or a postprocessing model.
namespace oipcheck::backends {

inline constexpr const char* kPreprocessing = "preprocessing";
inline constexpr const char* kPostprocessing = "postprocessing";

// The declared inputs, or else the model's name, tell which of the two models to open.
Result<std::shared_ptr<const ModelFile>> open_tokenizer(inference::ModelConfig& config,
                                                        const ModelSource& source);

}  // namespace oipcheck::backends
