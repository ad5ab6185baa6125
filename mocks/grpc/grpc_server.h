#pragma once

#include <memory>

#include "mocks/engine/server.h"
#include "mocks/service/service.h"

namespace oipcheck::mocks {

// Serves on return. The service must outlive the server.
Result<std::unique_ptr<Server>> start_grpc_server(Service& service, const ListenOptions& options);

}  // namespace oipcheck::mocks
