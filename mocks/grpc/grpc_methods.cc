#include "mocks/grpc/grpc_methods.h"
#include "backends/codecs/grpc_status.h"

#include "backends/tensor/text.h"
#include "mocks/service/extension_calls.h"

namespace oipcheck::mocks {
namespace {

constexpr std::string_view kHealthCheckPath = "/grpc.health.v1.Health/Check";

std::optional<Action> action_at(std::string_view path) {
  return path.starts_with(kGrpcServicePath) ? find_grpc_action(path.substr(kGrpcServicePath.size()))
                                            : std::nullopt;
}

GrpcAnswer answer_with(const ServiceCall& call, Result<std::string> message) {
  if (message.ok()) return {0, *std::move(message), call.delivery()};
  WireError error = call.on_the_wire(message.status());
  return {error.status.grpc, std::move(error.message), call.delivery()};
}

Result<std::string> inspect(const Service& service, Action action, std::string_view message) {
  if (action == Action::kLive) return encode_grpc_flag(true);
  if (action == Action::kReady) return encode_grpc_flag(service.engine.ready());
  if (action == Action::kServerMetadata) return encode_grpc_metadata(service.metadata());
  OIP_ASSIGN(const ModelReference model, decode_grpc_model_reference(message));
  const Result<ModelMetadata> metadata =
      service.engine.call(&Engine::model_metadata, model.name, model.version);
  const bool malformed =
      service.profile == Profile::kTriton && metadata.status().cause() == Cause::kVersionIsNoNumber;
  if (action == Action::kModelReady && !malformed) return encode_grpc_flag(metadata.ok());
  OIP_TRY(metadata.status());
  return encode_grpc_metadata(*metadata);
}

Result<std::string> inspect(const ServiceCall& call, GrpcCall asked) {
  call.apply(&Behaviour::before_grpc, asked);
  Result<std::string> reply = inspect(call.service(), asked.action, asked.message);
  call.apply(&Behaviour::grpc, asked, reply);
  return reply;
}

// The reply's one field is 1 for SERVING and 2 for NOT_SERVING.
Result<std::string> check_health(const ServiceCall& call) {
  OIP_ASSIGN(const std::string reply, inspect(call, {Action::kReady}));
  OIP_ASSIGN(const bool ready, decode_grpc_flag(reply));
  return std::string(ready ? "\x08\x01" : "\x08\x02");
}

void infer(const ServiceCall& call, std::string_view message, Arrival arrival, const GrpcReply& reply) {
  // A copy of a large message is made only for a behaviour.
  const bool copied = call.has(&Behaviour::before_grpc) || call.has(&Behaviour::grpc);
  GrpcCall asked{Action::kInfer, std::string(copied ? message : "")};
  call.apply(&Behaviour::before_grpc, asked);
  Result<GrpcRequest> decoded = decode_infer_request(call, copied ? asked.message : message, arrival);
  const auto done = [call, asked, reply, form = decoded.ok() ? decoded->form : GrpcForm::kRaw](
                        const Result<InferResponse>& response) {
    reply(answer_with(call, encode_infer_reply(call, asked, response, form)));
  };
  if (decoded.ok()) {
    call.infer(std::move(decoded->request), std::move(arrival), done);
  } else {
    done(decoded.status());
  }
}

}  // namespace

bool is_streaming_method(std::string_view path) { return action_at(path) == Action::kStreamInfer; }

Result<GrpcRequest> decode_infer_request(const ServiceCall& call, std::string_view message,
                                         Arrival& arrival) {
  Result<GrpcRequest> decoded = decode_grpc_request(message);
  arrival.wire = decoded.ok() && decoded->form == GrpcForm::kTyped ? Wire::kGrpcTyped : Wire::kGrpcRaw;
  if (decoded.ok()) {
    if (Status status = check_unsigned_parameters(call.service().profile, decoded->unsigned_parameters);
        !status.ok())
      decoded = std::move(status);
  }
  if (!decoded.ok())
    call.service().journal.record(arrival, decode_grpc_envelope(message), decoded.status().message());
  return decoded;
}

Result<std::string> encode_infer_reply(const ServiceCall& call, const GrpcCall& asked,
                                       const Result<InferResponse>& response, GrpcForm form) {
  if (call.service().profile == Profile::kTriton) form = GrpcForm::kRaw;
  Result<std::string> reply = response.ok() ? encode_grpc_response(*response, form) : response.status();
  call.apply(&Behaviour::grpc, asked, reply);
  return reply;
}

void call_grpc_method(Service& service, std::string_view path, std::string_view message, Headers metadata,
                      std::stop_token cancellation, const GrpcReply& reply) {
  const std::optional<Action> action = path == kHealthCheckPath ? Action::kReady : action_at(path);
  if (!action) {
    reply({grpc_status_of(Code::kUnimplemented), "unknown method " + cite(path.substr(path.rfind('/') + 1))});
    return;
  }
  if (const auto* seen = service.replay.answer(*action, message)) {
    reply(replayed(seen->front()));
    return;
  }
  const ServiceCall call(service, *action, std::move(cancellation));
  if (action == Action::kInfer) {
    infer(call, message, {.headers = std::move(metadata)}, reply);
  } else if (path == kHealthCheckPath) {
    reply(answer_with(call, check_health(call)));
  } else {
    const GrpcCall asked{*action, std::string(message)};
    reply(answer_with(call, is_extension(*action) ? call_extension(call, asked) : inspect(call, asked)));
  }
}

}  // namespace oipcheck::mocks
