#include "mocks/grpc/grpc_methods.h"

#include "backends/codecs/grpc_codec.h"
#include "backends/tensor/text.h"

namespace oipcheck {
namespace {

Result<std::string> inspect(const EngineSlot& engine, Action action, std::string_view message) {
  if (action == Action::kLive) return encode_grpc_flag(true);
  if (action == Action::kReady) return encode_grpc_flag(engine.ready());
  if (action == Action::kServerMetadata) return encode_grpc_metadata(Engine::server_metadata());
  OIP_ASSIGN(const ModelReference model, decode_grpc_model_reference(message));
  const Result<ModelMetadata> metadata = engine.model_metadata(model.name, model.version);
  if (action == Action::kModelReady) return encode_grpc_flag(metadata.ok());
  OIP_TRY(metadata.status());
  return encode_grpc_metadata(*metadata);
}

void perform(const Service& service, Action action, std::string_view message, const GrpcReply& reply) {
  Result<GrpcRequest> decoded = action == Action::kInfer ? decode_grpc_request(message) : GrpcRequest();
  if (action != Action::kInfer || !decoded.ok()) {
    reply(decoded.ok() ? inspect(service.engine, action, message) : decoded.status());
    return;
  }
  service.infer(std::move(decoded->request),
                decoded->form == GrpcForm::kRaw ? Wire::kGrpcRaw : Wire::kGrpcTyped,
                [reply, form = decoded->form](const Result<InferResponse>& response) {
                  reply(response.ok() ? encode_grpc_response(*response, form) : response.status());
                });
}

}  // namespace

void call_grpc_method(const Service& service, std::string_view path, std::string_view message,
                      const GrpcReply& reply) {
  const std::string_view method =
      path.substr(path.starts_with(kGrpcServicePath) ? kGrpcServicePath.size() : 0);
  const std::optional<Action> action = find_grpc_action(method);
  if (!action) {
    reply(Status(Code::kUnimplemented, "unknown method " + cite(method)));
  } else if (service.habits.empty()) {
    perform(service, *action, message, reply);
  } else {
    GrpcCall call{*action, std::string(message)};
    service.apply(&Habit::before_grpc, call);
    perform(service, *action, call.message, [&service, call, reply](Result<std::string> answer) {
      service.apply(&Habit::grpc, call, answer);
      reply(std::move(answer));
    });
  }
}

}  // namespace oipcheck
