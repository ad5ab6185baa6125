#pragma once

// These are the protocol's REST routes, with no sockets. The service's endpoint calls them from any thread.

#include "mocks/service/service.h"

namespace oipcheck::mocks {

// It does not wait for the model.
void route_rest_call(Service& service, transport::RawCall raw, transport::OnAnswer on_answer);

}  // namespace oipcheck::mocks
