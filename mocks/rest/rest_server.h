#pragma once

// The REST server moves bytes between its clients and an endpoint. Each connection has a thread of its own.

#include <memory>

#include "mocks/engine/server.h"
#include "transport/endpoint/endpoint.h"

namespace oipcheck::mocks {

// The server is listening when this returns. The endpoint must outlive it.
Result<std::unique_ptr<Server>> start_rest_server(transport::Endpoint& endpoint,
                                                  const ListenOptions& options);

}  // namespace oipcheck::mocks
