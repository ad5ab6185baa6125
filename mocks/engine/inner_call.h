// An inner call is one model's request to another, in the form in which the engine takes a client's.
#pragma once

#include "backends/models/model_server.h"
#include "mocks/engine/job.h"

namespace oipcheck::mocks {

struct InnerCall {
  InferRequest request;
  Job caller;  // It has only the callbacks, the cancellation and the tensors.
};

// The device must outlive the call.
Result<InnerCall> make_inner_call(const backends::ModelCall& call, const backends::ModelSpec& model,
                                  backends::Device& device);

}  // namespace oipcheck::mocks
