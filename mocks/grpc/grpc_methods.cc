#include "mocks/grpc/grpc_methods.h"

#include "backends/codecs/grpc_codec.h"
#include "backends/tensor/text.h"

namespace oipcheck {
namespace {

Result<std::string> inspect(const EngineSlot& engine, std::string_view method, std::string_view message) {
  if (method == "ServerLive") return encode_grpc_flag(true);
  if (method == "ServerReady") return encode_grpc_flag(engine.ready());
  if (method == "ServerMetadata") return encode_grpc_metadata(Engine::server_metadata());
  if (method != "ModelReady" && method != "ModelMetadata")
    return Status(Code::kUnimplemented, "unknown method " + cite(method));
  OIP_ASSIGN(const ModelReference model, decode_grpc_model_reference(message));
  const Result<ModelMetadata> metadata = engine.model_metadata(model.name, model.version);
  if (method == "ModelReady") return encode_grpc_flag(metadata.ok());
  OIP_TRY(metadata.status());
  return encode_grpc_metadata(*metadata);
}

void infer(const EngineSlot& engine, std::string_view message, const GrpcReply& reply) {
  Result<GrpcRequest> decoded = decode_grpc_request(message);
  if (!decoded.ok()) {
    reply(decoded.status());
    return;
  }
  engine.infer(std::move(decoded->request),
               [reply, form = decoded->form](const Result<InferResponse>& response) {
                 reply(response.ok() ? encode_grpc_response(*response, form) : response.status());
               });
}

}  // namespace

void call_grpc_method(const EngineSlot& engine, std::string_view path, std::string_view message,
                      const GrpcReply& reply) {
  const std::string_view method =
      path.substr(path.starts_with(kGrpcServicePath) ? kGrpcServicePath.size() : 0);
  if (method == "ModelInfer") {
    infer(engine, message, reply);
  } else {
    reply(inspect(engine, method, message));
  }
}

}  // namespace oipcheck
