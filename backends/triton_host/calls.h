// These functions take a request through its life with a backend. Hold the host's mutex to call them.
#pragma once

#include "backends/triton_host/objects.h"

namespace oipcheck::backends {

// Copies the inputs, so that they last until the release, however soon the request is answered.
Result<TRITONBACKEND_Request*> open_request(const std::shared_ptr<HostedCall>& call);

void release_request(RequestObject& request);

// With no response, only the flag was sent.
Status accept_response(HostedCall& call, std::optional<Result<ModelResponse>> response, bool final);

// Takes a request back after its batch has returned an error, which leaves the requests to the server.
void reclaim_request(HostedCall& call, TRITONBACKEND_Request* handle, const Status& error);

// Waits for the backend's final response, and passes it on. A response may put the deadline off.
void close_call(HostedCall& call, std::unique_lock<std::mutex>& lock,
                std::chrono::steady_clock::time_point& deadline);

}  // namespace oipcheck::backends
