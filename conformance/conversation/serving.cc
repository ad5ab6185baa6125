#include "conformance/conversation/serving.h"

#include "backends/codecs/grpc_codec.h"
#include "backends/codecs/json_reader.h"
#include "conformance/conversation/extension_call.h"
#include "oip_extensions.pb.h"

namespace oipcheck::conformance {
namespace {

bool lacks_the_route(const transport::Reply& reply) {
  return reply.code == Code::kNotFound || reply.code == Code::kUnimplemented;
}

// The other calls that name a model have an answer for one that is absent.
bool needs_its_model(std::optional<Action> action) {
  return (action && is_inference(*action) && action != Action::kStreamInfer) ||
         action == Action::kModelMetadata || action == Action::kModelConfig;
}

std::optional<ModelVersion> model_in_path(const RawRest& request) {
  const std::string target = request.path_with_model();
  const std::string_view path = std::string_view(target).substr(0, target.find('?'));
  std::optional<Route> route = find_route(path);
  // A model may have routes that oipcheck does not know.
  if (!route) route = find_route(path.substr(0, path.rfind('/')));
  if (route && needs_its_model(route->action)) return ModelVersion{route->model, route->version};
  if (!route && request.path.starts_with(fmt::format("/v2/models/{}/", kModelPlaceholder)))
    return ModelVersion{request.model};
  return std::nullopt;
}

std::optional<ModelVersion> model_in_message(const RawGrpc& request) {
  if (!needs_its_model(find_grpc_action(request.method))) return std::nullopt;
  if (const auto named = decode_grpc_model_reference(request.body); named.ok())
    return ModelVersion{named->name, named->version};
  return ModelVersion{request.model};
}

}  // namespace

bool says_ready(const transport::Reply& reply) {
  if (!transport::says_yes(reply) || transport::lone_error_in(reply)) return false;
  if (!reply.on_rest()) return true;
  const Result<JsonDocument> document = JsonDocument::parse(reply.body);
  const JsonValue* flag = document.ok() ? document->root().find("ready") : nullptr;
  return flag == nullptr || flag->text() != "false";
}

std::string describe_absence(const ModelVersion& wanted, const transport::Reply& readiness) {
  if (!readiness.on_rest() && readiness.code == Code::kUnimplemented)
    return fmt::format(
        "the gRPC server has no service inference.GRPCInferenceService ({}); check the address",
        describe(readiness));
  const std::string_view body = trim(readiness.body);
  if (readiness.on_rest() && readiness.status == 404 && !body.empty() && !JsonDocument::parse(body).ok()) {
    return fmt::format(
        "{} is {} (HTTP 404), not a route of an inference server; check the port and the base path",
        printable(readiness.sent.url), body.starts_with('<') ? "an HTML page" : "a text page");
  }
  std::string model = "model " + cite(wanted.model);
  if (!wanted.version.empty()) model = fmt::format("version {} of {}", cite(wanted.version), model);
  return fmt::format("{} is not ready on the server ({})", model,
                     readiness.succeeded() ? "ready is false" : describe(readiness));
}

std::optional<std::string> why_not_served(const Asker& ask, const ModelVersion& wanted) {
  const transport::Reply readiness = ask({Action::kModelReady, wanted.model, wanted.version});
  if (says_ready(readiness) || !readiness.answered() || readiness.turned_away()) return std::nullopt;
  if (lacks_the_route(readiness)) {
    const transport::Reply metadata = ask({Action::kModelMetadata, wanted.model, wanted.version});
    if (metadata.succeeded() && transport::model_metadata_in(metadata).name == wanted.model)
      return std::nullopt;
  }
  return describe_absence(wanted, readiness);
}

std::optional<std::string> why_refusal_is_absence(const Asker& ask, const ModelVersion& wanted,
                                                  const transport::Reply& refusal) {
  if (auto absence = why_not_served(ask, wanted)) return absence;
  // A model may have "not found" as an error of its own, but a server that calls everything ready cannot show
  // that.
  if (refusal.code == Code::kNotFound && says_ready(ask({Action::kModelReady, kAbsentModel})))
    return fmt::format("model {} is not found on the server ({})", cite(wanted.model), describe(refusal));
  return std::nullopt;
}

std::optional<bool> ask_if_decoupled(transport::Endpoint& endpoint, const ModelVersion& wanted, Wire wire) {
  // In this form, a wrapper can give the model the server's name for it.
  Request request = named_request(Action::kModelConfig, wanted.model, wanted.version, transport_of(wire));
  std::visit([&](auto& any) { any.model = wanted.model; }, request);
  if (auto* rest = std::get_if<RawRest>(&request))
    rest->path = replace_all(path_of({Action::kModelConfig, "", wanted.version}), "/models/",
                             fmt::format("/models/{}", kModelPlaceholder));
  const transport::Reply reply = endpoint.send(request, {wire});
  if (!reply.succeeded()) return std::nullopt;
  const auto message = extension_reply<inference::ModelConfigResponse>(Action::kModelConfig, reply);
  if (!message.ok()) return std::nullopt;
  return message->config().model_transaction_policy().decoupled();
}

std::optional<ModelVersion> model_needed_by(const Request& request) {
  std::optional<ModelVersion> named;
  if (const auto* infer = std::get_if<InferRequest>(&request)) {
    named = {infer->model, infer->version};
  } else if (const auto* generate = std::get_if<GenerateRequest>(&request)) {
    named = {generate->model, generate->version};
  } else if (const auto* rest = std::get_if<RawRest>(&request)) {
    named = model_in_path(*rest);
  } else {
    named = model_in_message(std::get<RawGrpc>(request));
  }
  if (!named || named->model.empty() || named->model == kAbsentModel ||
      named->model.ends_with(kAbsentSuffix) || named->version.starts_with(kAbsentVersion))
    return std::nullopt;
  return named;
}

}  // namespace oipcheck::conformance
