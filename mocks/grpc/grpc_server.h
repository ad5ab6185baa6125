#pragma once

// The gRPC server moves bytes between its clients and an endpoint. It has one thread, which never waits for
// an answer.

#include <memory>

#include "mocks/engine/server.h"
#include "transport/endpoint/endpoint.h"

namespace oipcheck::mocks {

// The server is listening when this returns. The endpoint must outlive it.
Result<std::unique_ptr<Server>> start_grpc_server(transport::Endpoint& endpoint,
                                                  const ListenOptions& options);

}  // namespace oipcheck::mocks
