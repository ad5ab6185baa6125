// The protocol's REST routes, with no sockets. Each connection's thread calls them.
#pragma once

#include "mocks/service/service.h"

namespace oipcheck::mocks {

// Waits for the model. If the client leaves meanwhile, the request is cancelled.
RestAnswer route_rest_call(Service& service, RestCall asked);

}  // namespace oipcheck::mocks
