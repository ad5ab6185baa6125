#pragma once

#include "backends/models/model_file.h"

namespace oipcheck::backends {

// Of a .mlmodel's contents. The note names what the protocol cannot carry.
Result<ModelFile::Facts> read_coreml_signature(std::string_view file);

}  // namespace oipcheck::backends
