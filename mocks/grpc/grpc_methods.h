// The gRPC methods that take one message, with no sockets. The server's polling thread calls them.
#pragma once

#include "backends/codecs/grpc_codec.h"
#include "mocks/service/service.h"

namespace oipcheck::mocks {

struct GrpcAnswer {
  int status = 0;     // Any other ends the call.
  std::string bytes;  // The serialized message, or the error's text.
  Delivery delivery;
};

inline GrpcAnswer replayed(const fixtures::SeenReply& seen) {
  return {seen.status, seen.body, delivery_of(seen)};
}

// Called from any thread.
using GrpcReply = std::function<void(GrpcAnswer)>;

// `path` is "/package.Service/Method".
bool is_streaming_method(std::string_view path);

// The other methods, with no sockets. Replies exactly once, and does not wait for the model.
void call_grpc_method(Service& service, std::string_view path, std::string_view message, Headers metadata,
                      std::stop_token cancellation, const GrpcReply& reply);

// The reply to one inference request, in that form if the profile allows, after the call's behaviours.
Result<std::string> encode_infer_reply(const ServiceCall& call, const GrpcCall& asked,
                                       const Result<InferResponse>& response, GrpcForm form);

// Records a request that cannot be decoded.
Result<GrpcRequest> decode_infer_request(const ServiceCall& call, std::string_view message, Arrival& arrival);

}  // namespace oipcheck::mocks
