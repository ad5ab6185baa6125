// A backend's outputs and states, and their checks. Hold the host's mutex.
#pragma once

#include "backends/triton_host/objects.h"

namespace oipcheck::backends {

// The memory is the one that the case names, whichever the backend has asked for.
Status grant_buffer(ProducedObject& produced, void** buffer, std::uint64_t size,
                    TRITONSERVER_MemoryType* type, std::int64_t* device);

// Of a response that is being sent with this outcome. A breach makes it an error.
Result<ModelResponse> take_outputs(ResponseObject& response, const Status& outcome);

// Takes its bytes, and ends its handle.
Status update_state(ProducedObject& state);

// The sequence's next states. One that the backend has not updated stays as it was.
Result<std::vector<PlacedTensor>> take_states(HostedCall& call);

}  // namespace oipcheck::backends
