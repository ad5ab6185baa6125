#include "transport/endpoint/request_summary.h"

#include "backends/codecs/grpc_codec.h"
#include "backends/tensor/extensions.h"

namespace oipcheck::transport {
namespace {

RequestSummary::Inference inference_of(const InferRequest& request) {
  RequestSummary::Inference inference{request.id};
  for (const RequestedOutput& output : request.outputs) {
    inference.outputs.push_back(output.name);
    if (output.parameters.contains(kRegionName)) inference.shared_outputs.push_back(output.name);
    if (output.parameters.contains(kClassCount)) inference.classified_outputs.push_back(output.name);
  }
  return inference;
}

bool flag_or(const Parameters& parameters, std::string_view name, bool otherwise) {
  const auto found = parameters.find(name);
  return found == parameters.end() ? otherwise : found->second == Parameter(true);
}

RequestSummary summary_of(const InferRequest& request, Wire wire) {
  RequestSummary::Inference inference = inference_of(request);
  const bool as_bytes = encoding_of(wire) == Encoding::kBytes;
  const bool binary = as_bytes && transport_of(wire) == Transport::kRest;
  BinaryOutputs& wanted = inference.binary_outputs;
  wanted.by_default = flag_or(request.parameters, "binary_data_output", binary && request.outputs.empty());
  for (const RequestedOutput& output : request.outputs) {
    if (binary || output.parameters.contains("binary_data"))
      wanted.by_name[output.name] = flag_or(output.parameters, "binary_data", true);
  }
  inference.raw_contents = as_bytes && transport_of(wire) == Transport::kGrpc && !request.inputs.empty();
  return {transport_of(wire), Route{Action::kInfer, request.model, request.version}, std::move(inference)};
}

RequestSummary summary_of(const RawRest& request, Wire /*wire*/) {
  RequestSummary asked{Transport::kRest, find_route(request.path)};
  // Servers need not route a trailing slash.
  if (!asked.route || is_extension(asked.route->action) ||
      request.method != http_method_of(asked.route->action) || request.path.ends_with('/'))
    return {Transport::kRest};
  if (asked.route->model == kModelPlaceholder) asked.route->model = request.model;
  if (asked.route->action != Action::kInfer) return asked;
  const auto json_length = find_header(request.headers, kJsonLengthHeader);
  if (json_length == "0") asked.inference = {.binary_outputs = {.by_default = true}};
  const Result<RestParts> parts = split_rest_body(request.body, json_length);
  if (const auto decoded = parts.ok() ? decode_rest_request(*parts) : parts.status(); decoded.ok()) {
    asked.inference = inference_of(decoded->request);
    asked.inference->binary_outputs = decoded->binary_outputs;
  }
  return asked;
}

RequestSummary summary_of(const RawGrpc& request, Wire /*wire*/) {
  const std::optional<Action> action = find_grpc_action(request.method);
  if (!action || is_extension(*action)) return {Transport::kGrpc};
  RequestSummary asked{Transport::kGrpc, Route{*action}};
  // Each request that names a model starts with the same two fields.
  if (const auto model = decode_grpc_model_reference(request.body); model.ok())
    asked.route = {*action, model->name, model->version};
  if (action != Action::kInfer) return asked;
  if (const auto decoded = decode_grpc_request(request.body); decoded.ok()) {
    asked.inference = inference_of(decoded->request);
    asked.inference->raw_contents = decoded->form == GrpcForm::kRaw;
  }
  return asked;
}

RequestSummary summary_of(const GenerateRequest& request, Wire /*wire*/) {
  RequestSummary asked{Transport::kRest, request.route(), RequestSummary::Inference()};
  const Result<JsonDocument> body = JsonDocument::parse(request.body);
  const JsonValue* id =
      body.ok() && body->root().is(JsonValue::Kind::kObject) ? body->root().find("id") : nullptr;
  if (id != nullptr && id->is(JsonValue::Kind::kString)) asked.inference->id = id->text();
  return asked;
}

}  // namespace

RequestSummary summarize(const Request& request, Wire wire) {
  return std::visit([wire](const auto& any) { return summary_of(any, wire); }, request);
}

Request request_for(const Route& route, Transport transport) {
  if (transport == Transport::kRest) return RawRest{.method = "GET", .path = path_of(route)};
  return RawGrpc{.method = std::string(grpc_method_of(route.action)),
                 .body = encode_grpc_model_reference({route.model, route.version})};
}

std::optional<InferRequest> inference_in(const Request& request) {
  if (const auto* infer = std::get_if<InferRequest>(&request)) return *infer;
  if (const auto* grpc = std::get_if<RawGrpc>(&request)) {
    if (find_grpc_action(grpc->method) != Action::kInfer) return std::nullopt;
    Result<GrpcRequest> decoded = decode_grpc_request(grpc->body);
    if (!decoded.ok()) return std::nullopt;
    return std::move(decoded->request);
  }
  if (std::holds_alternative<GenerateRequest>(request)) return std::nullopt;
  const auto& rest = std::get<RawRest>(request);
  const std::optional<Route> route = find_route(rest.path_with_model());
  if (!route || route->action != Action::kInfer) return std::nullopt;
  const Result<RestParts> parts = split_rest_body(rest.body, find_header(rest.headers, kJsonLengthHeader));
  if (!parts.ok()) return std::nullopt;
  Result<RestRequest> decoded = decode_rest_request(*parts);
  if (!decoded.ok()) return std::nullopt;
  decoded->request.model = route->model;
  decoded->request.version = route->version;
  return std::move(decoded->request);
}

bool may_be_in_a_sequence(const Request& request) {
  if (const auto* infer = std::get_if<InferRequest>(&request)) return infer->parameters.contains(kSequenceId);
  if (const auto* rest = std::get_if<RawRest>(&request))
    return rest->body.find(kSequenceId) != std::string::npos;
  const auto* grpc = std::get_if<RawGrpc>(&request);
  return grpc != nullptr && grpc->body.find(kSequenceId) != std::string::npos;
}

}  // namespace oipcheck::transport
