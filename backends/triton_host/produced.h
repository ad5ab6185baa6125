// These functions take and check the outputs and states that a backend produces. Hold the host's mutex.
#pragma once

#include "backends/triton_host/objects.h"

namespace oipcheck::backends {

// The memory is the one that the case names, whichever the backend has asked for.
Status grant_buffer(ProducedObject& produced, void** buffer, std::uint64_t size,
                    TRITONSERVER_MemoryType* type, std::int64_t* device);

// Takes the outputs of a response that is being sent with this outcome. A breach makes it an error.
Result<ModelResponse> take_outputs(ResponseObject& response, const Status& outcome);

// Checks the outputs of a response that is being deleted.
void drop_outputs(ResponseObject& response);

// Takes the state's bytes, and ends its handle.
Status update_state(ProducedObject& state);

// Returns the sequence's next states. One that the backend has not updated stays as it was.
Result<std::vector<PlacedTensor>> take_states(HostedCall& call);

}  // namespace oipcheck::backends
