#pragma once

#include "backends/models/request_model.h"

// The content model shows whether a client encodes and decodes MLServer's content types rightly.
namespace oipcheck::backends {

// Decodes each input by its content type, and returns it encoded again, as an MLServer model does that
// returns its arguments.
Responses recode_content(const ModelSpec& spec, const InferRequest& request, std::int64_t rows);

}  // namespace oipcheck::backends
