#pragma once

#include "backends/models/model_file.h"

// This header reads the inputs and outputs that a Core ML model declares.
namespace oipcheck::backends {

// `file` holds the contents of a .mlmodel. The note names what the protocol cannot carry.
Result<ModelFile::Facts> read_coreml_signature(std::string_view file);

}  // namespace oipcheck::backends
