#pragma once

// These are the gRPC methods that take one message, with no sockets. The service's endpoint calls them from
// any thread.

#include "backends/codecs/grpc_codec.h"
#include "mocks/service/service.h"

namespace oipcheck::mocks {

// `path` is "/package.Service/Method". gRPC's own health check counts as asking whether the server is ready.
std::optional<Action> grpc_action_at(std::string_view path);

// It answers exactly once, and does not wait for the model.
void call_grpc_method(Service& service, transport::RawCall raw, transport::OnAnswer on_answer);

// Encodes the reply to one inference request, in `form` if the profile allows, and applies the call's
// behaviours to it.
Result<std::string> encode_infer_reply(const ServiceCall& call, const GrpcCall& asked,
                                       const Result<InferResponse>& response, GrpcForm form);

// Decodes a request, and notes its form in `arrival`. One that cannot be decoded is recorded in the journal.
Result<GrpcRequest> decode_infer_request(const ServiceCall& call, std::string_view message, Arrival& arrival);

}  // namespace oipcheck::mocks
