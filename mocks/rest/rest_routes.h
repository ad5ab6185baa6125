#pragma once

#include "mocks/service/service.h"

namespace oipcheck {

// The protocol's routes, with no sockets. Waits for the model.
RestAnswer route_rest_call(Service& service, RestCall asked);

}  // namespace oipcheck
