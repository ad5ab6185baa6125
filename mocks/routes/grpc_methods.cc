#include "mocks/routes/grpc_methods.h"

#include "backends/codecs/grpc_status.h"
#include "backends/tensor/text.h"
#include "mocks/service/extension_calls.h"

namespace oipcheck::mocks {
namespace {

constexpr std::string_view kHealthCheckPath = "/grpc.health.v1.Health/Check";

transport::RawAnswer answer_with(const ServiceCall& call, Result<std::string> message) {
  if (message.ok()) {
    call.outcome().end(0);
    return {0, *std::move(message), {}, call.delivery()};
  }
  WireError error = call.on_the_wire(message.status());
  call.outcome().end(error.status.grpc, error.message);
  return {error.status.grpc, std::move(error.message), {}, call.delivery()};
}

Result<std::string> inspect(const Service& service, Action action, std::string_view message) {
  if (action == Action::kLive) return encode_grpc_flag(true);
  if (action == Action::kReady) return encode_grpc_flag(service.ready());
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

void infer(const ServiceCall& call, GrpcCall asked, Arrival arrival, transport::OnAnswer on_answer) {
  call.apply(&Behaviour::before_grpc, asked);
  Result<GrpcRequest> decoded = decode_infer_request(call, asked.message, arrival);
  // A large message is kept only for a behaviour.
  if (!call.has(&Behaviour::grpc)) std::string().swap(asked.message);
  const GrpcForm form = decoded.ok() ? decoded->form : GrpcForm::kRaw;
  auto done = [call, form, asked = std::move(asked),
               on_answer = std::move(on_answer)](const Result<InferResponse>& response) {
    transport::RawAnswer answer = answer_with(call, encode_infer_reply(call, asked, response, form));
    if (response.ok() && response->made_up) answer.headers.emplace_back(kMadeUpHeader, "true");
    on_answer(std::move(answer));
  };
  if (decoded.ok()) {
    call.infer(std::move(decoded->request), std::move(arrival), std::move(done));
  } else {
    done(decoded.status());
  }
}

}  // namespace

std::optional<Action> grpc_action_at(std::string_view path) {
  if (path == kHealthCheckPath) return Action::kReady;
  if (!path.starts_with(kGrpcServicePath)) return std::nullopt;
  return find_grpc_action(path.substr(kGrpcServicePath.size()));
}

Result<GrpcRequest> decode_infer_request(const ServiceCall& call, std::string_view message,
                                         Arrival& arrival) {
  Result<GrpcRequest> decoded = decode_grpc_request(message);
  arrival.wire = decoded.ok() && decoded->form == GrpcForm::kTyped ? Wire::kGrpcTyped : Wire::kGrpcRaw;
  if (decoded.ok()) {
    if (Status status = check_unsigned_parameters(call.service().profile, decoded->unsigned_parameters);
        !status.ok())
      decoded = std::move(status);
  }
  if (!decoded.ok()) call.record_unreadable(arrival, decode_grpc_envelope(message), decoded.status());
  return decoded;
}

Result<std::string> encode_infer_reply(const ServiceCall& call, const GrpcCall& asked,
                                       const Result<InferResponse>& response, GrpcForm form) {
  if (call.service().profile == Profile::kTriton) form = GrpcForm::kRaw;
  Result<std::string> reply = response.ok() ? encode_grpc_response(*response, form) : response.status();
  call.apply(&Behaviour::grpc, asked, reply);
  return reply;
}

void call_grpc_method(Service& service, transport::RawCall raw, transport::OnAnswer on_answer) {
  const std::optional<Action> action = grpc_action_at(raw.path);
  if (!action) {
    const std::string method = raw.path.substr(raw.path.rfind('/') + 1);
    on_answer({grpc_status_of(Code::kUnimplemented), "unknown method " + cite(method)});
    return;
  }
  const ServiceCall call(service, *action, std::move(raw.cancellation));
  GrpcCall asked{*action, std::move(raw.body)};
  if (action == Action::kInfer) {
    infer(call, std::move(asked), {.headers = std::move(raw.headers)}, std::move(on_answer));
  } else if (raw.path == kHealthCheckPath) {
    on_answer(answer_with(call, check_health(call)));
  } else if (is_extension(*action)) {
    on_answer(answer_with(call, call_extension(call, std::move(asked))));
  } else {
    on_answer(answer_with(call, inspect(call, std::move(asked))));
  }
}

}  // namespace oipcheck::mocks
