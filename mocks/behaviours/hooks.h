#pragma once

#include "backends/codecs/grpc_codec.h"
#include "backends/codecs/grpc_parse.h"
#include "backends/codecs/json_tree.h"
#include "mocks/service/service.h"

// The pieces that behaviours are made of.
namespace oipcheck::mocks {

using RestHook = decltype(Behaviour::rest);
using GrpcHook = decltype(Behaviour::grpc);
using ResponseHook = decltype(Behaviour::response);
using JsonEdit = std::function<void(JsonTree&)>;

// Each of these changes only a reply that succeeded.
void edit_json(RestAnswer& answer, const JsonEdit& edit);
RestHook json_of(Action action, JsonEdit edit);
RestHook each_json_output(const JsonEdit& edit);
ResponseHook each_response(const std::function<void(InferResponse&)>& edit);

template <typename Message>
GrpcHook message_of(Action action, std::function<void(Message&)> edit) {
  return [action, edit = std::move(edit)](const GrpcCall& call, Result<std::string>& reply) {
    if (call.action != action || !reply.ok()) return;
    Message message = *parse_grpc<Message>(*reply);
    edit(message);
    reply = message.SerializeAsString();
  };
}

using MetadataMessage = inference::ModelMetadataResponse;
using InferMessage = inference::ModelInferResponse;

GrpcHook each_grpc_output(const std::function<void(inference::InferTensor&)>& edit);
GrpcHook grpc_replies_as(GrpcForm form);

RestHook rest_answers(Action action, const RestAnswer& answer);
GrpcHook grpc_answers(Action action, const Result<std::string>& reply);

// Gives the reason, if `applies`.
decltype(Behaviour::request) refuse_if(const std::function<bool(const InferRequest&, Wire)>& applies,
                                       const std::string& reason);

// The same behaviour, on a server that does not list binary tensors.
Behaviour unadvertised(Behaviour behaviour);

Route route_of(const GrpcCall& call);

// Encodes a successful inference reply again, with these outputs as binary.
void resend_with(RestAnswer& answer, const BinaryOutputs& wanted);

inline bool names_a_model(Action action) {
  return action == Action::kModelReady || action >= Action::kModelMetadata;
}

}  // namespace oipcheck::mocks
