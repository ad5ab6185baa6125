#pragma once

// What the bytes of a call that has passed through the proxy say.

#include "backends/models/request_model.h"
#include "transport/endpoint/raw_call.h"
#include "transport/endpoint/reply.h"

namespace oipcheck::harness {

// One inference, and all that came of it.
struct Inference {
  InferRequest request;
  Wire wire = Wire::kRestJson;
  bool streamed = false;
  backends::Responses
      responses;         // Only the last can be an error, which is the server's verdict on the request.
  std::string obstacle;  // If it cannot be recorded, this says why.
  // If this is what was sent, `request` is what the mock makes of it for a model that declares nothing.
  std::optional<GenerateRequest> generate;
};

struct PassedCall {
  transport::RawCall call;
  transport::RawAnswer answer;
};

// Returns nothing for a call that the protocol and its extensions lack.
std::optional<Action> action_of(const transport::RawCall& call);

// The call must be an inference.
Inference inference_in(const PassedCall& passed, std::size_t max_bytes);

// The call must ask for a model's metadata. The name is empty if it has failed.
ModelMetadata metadata_in(const PassedCall& passed);

// Reads the request of a gRPC call or stream.
Inference inference_in_message(std::string_view message);

}  // namespace oipcheck::harness
