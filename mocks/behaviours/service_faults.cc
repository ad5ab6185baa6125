// Faults in health, metadata, versions and errors.
#include <atomic>

#include "backends/codecs/rest_metadata.h"
#include "mocks/behaviours/behaviours.h"
#include "mocks/behaviours/hooks.h"

namespace oipcheck::mocks {
namespace {

using enum Action;

// Answers as if all were well where the real answer is an error of this class.
Behaviour hiding(Code code, Behaviour behaviour) {
  behaviour.rest = [code](const RestCall& call, RestAnswer& answer) {
    if (is_health(call.route.action) || answer.status != http_status_of(code)) return;
    answer = {.body = call.route.action == kInfer
                          ? *encode_rest_response({call.route.model}, {})
                          : RestBody{encode_rest_metadata(ModelMetadata{call.route.model})}};
  };
  behaviour.grpc = [code](const GrpcCall& call, Result<std::string>& reply) {
    // Both replies start with the model's name.
    if (reply.status().code() == code) reply = encode_grpc_model_reference({route_of(call).model});
  };
  return behaviour;
}

void numeric_versions(const RestCall& call, RestAnswer& answer) {
  edit_json(answer, [&](JsonTree& reply) {
    if (call.route.action == kModelMetadata) reply.set("versions", "[1]");
    if (call.route.action == kInfer) reply.set("model_version", "1");
  });
}

void spoil_sizes_in_json(JsonTree& metadata) {
  for (JsonTree& input : metadata.at("inputs").items) {
    for (JsonTree& size : input.at("shape").items) size.text = size.text == "-1" ? "-2" : size.text;
  }
}

void spoil_sizes_in_message(MetadataMessage& metadata) {
  for (auto& input : *metadata.mutable_inputs()) std::ranges::replace(*input.mutable_shape(), -1, -2);
}

void errors_as_grpc_success(const GrpcCall& call, Result<std::string>& reply) {
  if (call.action == kInfer && !reply.ok())
    reply = encode_grpc_response({.parameters = {{"error", printable(reply.status().message())}}},
                                 GrpcForm::kTyped);
}

Behaviour stops_at_a_bad_request() {
  const auto new_flag = [] { return std::make_shared<std::atomic<bool>>(false); };
  return {.name = "infer.rejects-invalid:stops",
          .description = "After an invalid request, that transport says that it is not live.",
          .rest =
              [stopped = new_flag()](const RestCall& call, RestAnswer& answer) {
                if (answer.status == 400) *stopped = true;
                if (*stopped && call.route.action == kLive) answer = rest_error(503, "stopped");
              },
          .grpc =
              [stopped = new_flag()](const GrpcCall& call, Result<std::string>& reply) {
                if (reply.status().code() == Code::kInvalidArgument) *stopped = true;
                if (*stopped && call.action == kLive) reply = encode_grpc_flag(false);
              }};
}

}  // namespace

Behaviours service_faults() {
  return {
      {.name = "health.live",
       .description = "The server says that it is not live.",
       .rest = rest_answers(kLive, rest_error(503, "not live")),
       .grpc = grpc_answers(kLive, encode_grpc_flag(false))},
      {.name = "health.ready",
       .description = "The server's readiness is not found.",
       .rest = rest_answers(kReady, rest_error(404, "no route")),
       .grpc = grpc_answers(kReady, not_found("no route"))},
      {.name = "health.model-ready",
       .description = "No model says that it is ready.",
       .rest = rest_answers(kModelReady, rest_error(503, "not ready")),
       .grpc = grpc_answers(kModelReady, encode_grpc_flag(false))},
      {.name = "health.not-ready",
       .description = "Any name is a ready model.",
       .rest = rest_answers(kModelReady, {}),
       .grpc = grpc_answers(kModelReady, encode_grpc_flag(true))},
      {.name = "health.body-agrees",
       .description = "Status 200 comes with live false.",
       .rest = rest_answers(kLive, {.body = {R"({"live":false})"}})},
      {.name = "health.body-agrees:other-model",
       .description = "A model's readiness comes with another model's name.",
       .rest =
           [](const RestCall& call, RestAnswer& answer) {
             if (call.route.action == kModelReady && answer.status == 200)
               answer.body = {R"({"name":"other","ready":true})"};
           }},
      {.name = "server.metadata",
       .description = "The version is a number; on gRPC the call fails.",
       .rest = json_of(kServerMetadata, [](JsonTree& metadata) { metadata.set("version", "2"); }),
       .grpc = grpc_answers(kServerMetadata, internal_error("no metadata"))},
      {.name = "model.metadata",
       .description = "The platform is left out; on gRPC the call fails.",
       .rest = json_of(kModelMetadata, [](JsonTree& metadata) { metadata.erase("platform"); }),
       .grpc = grpc_answers(kModelMetadata, not_found("no metadata"))},
      {.name = "model.metadata-io",
       .description = "The metadata has another name.",
       .rest = json_of(kModelMetadata, [](JsonTree& metadata) { metadata.at("name").text = "other"; }),
       .grpc =
           message_of<MetadataMessage>(kModelMetadata, [](auto& metadata) { metadata.set_name("other"); })},
      {.name = "model.tensor-metadata",
       .description = "An input's variable size is listed as -2.",
       .rest = json_of(kModelMetadata, spoil_sizes_in_json),
       .grpc = message_of<MetadataMessage>(kModelMetadata, spoil_sizes_in_message)},
      {.name = "model.properties",
       .description = "A property is a number; on gRPC it is not UTF-8.",
       .rest = json_of(kModelMetadata,
                       [](JsonTree& metadata) { metadata.set("properties", R"({"threads":4})"); }),
       .grpc =
           [](const GrpcCall& call, Result<std::string>& reply) {
             if (call.action == kModelMetadata && reply.ok())
               reply->append("\x32\x06\x0a\x01k\x12\x01\xff");  // Field 6.
           }},
      {.name = "metadata.agree",
       .description = "On gRPC a model has another platform.",
       .grpc = message_of<MetadataMessage>(kModelMetadata,
                                           [](auto& metadata) { metadata.set_platform("other"); })},
      hiding(Code::kNotFound, {"model.unknown", "An unknown model or version gets an empty success."}),
      {.name = "version.strings", .description = "Versions are numbers.", .rest = numeric_versions},
      {.name = "version.default-grpc",
       .description = "A gRPC call must name a version.",
       .grpc =
           [](const GrpcCall& call, Result<std::string>& reply) {
             if (names_a_model(call.action) && route_of(call).version.empty())
               reply = invalid_argument("no version");
           }},
      {.name = "version.default-rest",
       .description = "Only paths with a version are routed.",
       .rest =
           [](const RestCall& call, RestAnswer& answer) {
             if (names_a_model(call.route.action) && call.route.version.empty())
               answer = {404, {"Not Found"}};
           }},
      {.name = "version.explicit",
       .description = "Every reply names version 2.",
       .response = each_response([](InferResponse& response) { response.version = "2"; })},
      {.name = "version.unknown",
       .description = "The version in a request is ignored.",
       .before_rest = [](RestCall& call) { call.route.version.clear(); },
       .before_grpc = [](GrpcCall& call) { call.message.append("\x12\x00", 2); }},  // Field 2 again, empty.
      hiding(Code::kInvalidArgument, {"infer.rejects-invalid", "An invalid request gets an empty success."}),
      stops_at_a_bad_request(),
      {.name = "error.status",
       .description = "Errors come with 200 or OK.",
       .rest =
           [](const RestCall& call, RestAnswer& answer) {
             if (!is_health(call.route.action)) answer.status = 200;
           },
       .grpc = errors_as_grpc_success},
      {.name = "error.body",
       .description = "An error's text is under 'detail'.",
       .rest =
           [](const RestCall& /*call*/, RestAnswer& answer) {
             if (answer.body.bytes.starts_with(R"({"error")")) answer.body.bytes.replace(2, 5, "detail");
           }},
      {.name = "error.client-fault",
       .description = "Every error is 500 or INTERNAL.",
       .rest = [](const RestCall& /*call*/,
                  RestAnswer& answer) { answer.status = answer.status >= 400 ? 500 : answer.status; },
       .grpc =
           [](const GrpcCall& /*call*/, Result<std::string>& reply) {
             if (!reply.ok()) reply = Status(Code::kInternal, reply.status().message());
           }},
      {.name = "http.content-type",
       .description = "Replies are labelled text/plain.",
       .rest = [](const RestCall& /*call*/,
                  RestAnswer& answer) { answer.headers.emplace_back("Content-Type", "text/plain"); }},
      {.name = "http.content-type:required",
       .description = "A request with no Content-Type gets 415.",
       .rest =
           [](const RestCall& call, RestAnswer& answer) {
             if (call.route.action == kInfer && !find_header(call.headers, "Content-Type"))
               answer = rest_error(415, "no Content-Type");
           }},
      {.name = "grpc.core-methods",
       .description = "ServerReady is not implemented.",
       .grpc = grpc_answers(kReady, Status(Code::kUnimplemented, "no such method"))},
  };
}

}  // namespace oipcheck::mocks
