#include "mocks/behaviours/hooks.h"

namespace oipcheck::mocks {

void edit_json(RestAnswer& answer, const JsonEdit& edit) {
  if (answer.status != 200) return;
  RestBody& body = answer.body;
  const std::size_t length = body.json_length.value_or(body.bytes.size());
  JsonTree tree = JsonTree::parse(std::string_view(body.bytes).substr(0, length));
  edit(tree);
  const std::string json = tree.dump();
  body.bytes.replace(0, length, json);
  if (body.json_length) body.json_length = json.size();
}

RestHook json_of(Action action, JsonEdit edit) {
  return [action, edit = std::move(edit)](const RestCall& call, RestAnswer& answer) {
    if (call.route.action == action) edit_json(answer, edit);
  };
}

RestHook each_json_output(const JsonEdit& edit) {
  return json_of(Action::kInfer, [edit](JsonTree& reply) {
    if (JsonTree* outputs = reply.find("outputs")) std::ranges::for_each(outputs->items, edit);
  });
}

ResponseHook each_response(const std::function<void(InferResponse&)>& edit) {
  return [edit](Result<InferResponse>& response, const InferRequest& /*request*/, Wire /*wire*/) {
    if (response.ok()) edit(*response);
  };
}

GrpcHook each_grpc_output(const std::function<void(inference::InferTensor&)>& edit) {
  return message_of<InferMessage>(Action::kInfer, [edit](InferMessage& reply) {
    for (inference::InferTensor& output : *reply.mutable_outputs()) edit(output);
  });
}

GrpcHook grpc_replies_as(GrpcForm form) {
  return [form](const GrpcCall& call, Result<std::string>& reply) {
    if (call.action != Action::kInfer || !reply.ok()) return;
    if (const auto response = decode_grpc_response(*reply); response.ok())
      reply = encode_grpc_response(*response, form);
  };
}

RestHook rest_answers(Action action, const RestAnswer& answer) {
  return [=](const RestCall& call, RestAnswer& given) {
    if (call.route.action == action) given = answer;
  };
}

GrpcHook grpc_answers(Action action, const Result<std::string>& reply) {
  return [=](const GrpcCall& call, Result<std::string>& given) {
    if (call.action == action) given = reply;
  };
}

decltype(Behaviour::request) refuse_if(const std::function<bool(const InferRequest&, Wire)>& applies,
                                       const std::string& reason) {
  return [=](const InferRequest& request, Wire wire) {
    return applies(request, wire) ? Status(Code::kInvalidArgument, reason) : Status();
  };
}

Behaviour unadvertised(Behaviour behaviour) {
  using Metadata = inference::ServerMetadataResponse;
  behaviour.rest = json_of(Action::kServerMetadata, [](JsonTree& metadata) {
    std::erase_if(metadata.at("extensions").items,
                  [](const JsonTree& name) { return name.text == kBinaryExtension; });
  });
  behaviour.grpc = message_of<Metadata>(Action::kServerMetadata, [](Metadata& metadata) {
    auto& names = *metadata.mutable_extensions();
    names.erase(std::remove(names.begin(), names.end(), kBinaryExtension), names.end());
  });
  return behaviour;
}

Route route_of(const GrpcCall& call) {
  const Result<ModelReference> model = decode_grpc_model_reference(call.message);
  return model.ok() ? Route{call.action, model->name, model->version} : Route{call.action};
}

void resend_with(RestAnswer& answer, const BinaryOutputs& wanted) {
  if (answer.status != 200) return;
  const std::string_view bytes = answer.body.bytes;
  const std::size_t length = answer.body.json_length.value_or(bytes.size());
  const auto response = decode_rest_response({bytes.substr(0, length), bytes.substr(length)});
  if (auto body = response.ok() ? encode_rest_response(*response, wanted) : response.status(); body.ok())
    answer.body = *std::move(body);
}

}  // namespace oipcheck::mocks
