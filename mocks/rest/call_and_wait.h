#pragma once

// This is how a connection's thread calls an endpoint and waits for its answer. While it waits, the thread
// does the work that the endpoint offloads, and watches for the client to leave.

#include "transport/endpoint/endpoint.h"

namespace oipcheck::mocks {

// If the client leaves first, this cancels the call and returns an error without waiting any longer.
transport::RawAnswer call_and_wait(transport::Endpoint& endpoint, transport::RawCall call,
                                   const std::function<bool()>& client_has_left);

}  // namespace oipcheck::mocks
