// These functions take a request through its life with a backend. Hold the host's mutex to call them.
#pragma once

#include "backends/triton_host/objects.h"

namespace oipcheck::backends {

// Returns a new call, or the one that this request had before it was rescheduled. If the backend has finished
// that one meanwhile, this passes its answer on and returns null.
std::shared_ptr<HostedCall> call_for(ModelObject& model, ModelRequest request, std::string label);

// Copies the inputs, so that they last until the release, however soon the request is answered.
Result<TRITONBACKEND_Request*> open_request(const std::shared_ptr<HostedCall>& call);

void release_request(RequestObject& request);

// With no response, only the flag was sent.
Status accept_response(HostedCall& call, std::optional<Result<ModelResponse>> response, bool final);

// Takes a request back after its batch has returned an error, which leaves the requests to the server.
void reclaim_request(HostedCall& call, TRITONBACKEND_Request* handle, const Status& error);

// Waits until the backend has finished or rescheduled the request, and tells the engine. A response may put
// the deadline off.
void close_call(const std::shared_ptr<HostedCall>& kept, std::unique_lock<std::mutex>& lock,
                std::chrono::steady_clock::time_point& deadline);

}  // namespace oipcheck::backends
