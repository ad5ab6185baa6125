#pragma once

#include "backends/models/model_file.h"
#include "backends/runtimes/runtime_options.h"

// This header serves an ONNX file as a model.
namespace oipcheck::backends {

// Reads the signature. ONNX Runtime is needed only when the model is used.
Result<std::shared_ptr<const ModelFile>> open_onnx(const ModelSource& source, const RuntimeOptions& options);

}  // namespace oipcheck::backends
