#pragma once

#include "backends/models/request_model.h"

// The signature model stands in for a runtime that we lack.
namespace oipcheck::backends {

// Returns outputs that fit the signature, seeded by the model and each row's
// inputs. docs/mock.md says what they hold.
Responses answer_from_signature(const ModelSpec& spec, const InferRequest& request, std::int64_t rows);

}  // namespace oipcheck::backends
