#pragma once

#include "backends/models/model_file.h"
#include "backends/runtimes/runtime_options.h"

namespace oipcheck::backends {

// Needs ONNX Runtime only when the model is used.
Result<std::shared_ptr<const ModelFile>> open_onnx(const ModelSource& source, const RuntimeOptions& options);

}  // namespace oipcheck::backends
