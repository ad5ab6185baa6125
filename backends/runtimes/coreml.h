#pragma once

#include <chrono>

#include "backends/models/model_file.h"
#include "backends/runtimes/runtime_options.h"

// This header serves Core ML models from their signatures.
namespace oipcheck::backends {

// Opens a .mlmodel file or a .mlpackage folder. Only Apple's systems can run one, so its outputs are made up.
Result<std::shared_ptr<const ModelFile>> open_coreml(const ModelSource& source,
                                                     const RuntimeOptions& options);

std::string describe_load_time(std::chrono::duration<double> time);

}  // namespace oipcheck::backends
