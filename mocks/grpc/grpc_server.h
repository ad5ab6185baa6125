#pragma once

#include <memory>

#include "mocks/engine/engine_slot.h"
#include "mocks/engine/server.h"

namespace oipcheck {

// Serves on return. The slot must outlive the server.
Result<std::unique_ptr<Server>> start_grpc_server(const EngineSlot& engine, const ListenOptions& options);

}  // namespace oipcheck
