#pragma once

#include "harness/targets/remote_endpoint.h"
#include "harness/targets/renaming.h"
#include "harness/targets/target.h"

namespace oipcheck {

// One case on another server. When it ends, so do the sequences that it has left open, and its regions are
// unregistered. The endpoint and the map must outlive it.
std::unique_ptr<Session> make_remote_session(RemoteEndpoint& endpoint, Wire wire, const ModelMap& models);

}  // namespace oipcheck
