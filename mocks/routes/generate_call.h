#pragma once

// This serves the routes `generate` and `generate_stream`, and MLServer's `infer_stream`.

#include "mocks/service/service.h"

namespace oipcheck::mocks {

// It does not wait for the model.
void start_generating(Service& service, const Route& route, transport::RawCall raw,
                      transport::OnAnswer on_answer);

}  // namespace oipcheck::mocks
