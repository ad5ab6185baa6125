#pragma once

#include "conformance/checks/judgement.h"

namespace oipcheck::conformance {

// Holds a reply against every rule that needs no more than the exchange itself, and the model's metadata if
// that is known. Whether the request should have succeeded is for the caller to judge.
Judgement check_reply(const transport::Reply& reply, const ModelMetadata* metadata = nullptr);

}  // namespace oipcheck::conformance
