#include "harness/record/passed_call.h"

#include "backends/codecs/compression.h"
#include "backends/codecs/event_stream.h"
#include "backends/codecs/generate_codec.h"
#include "backends/codecs/grpc_status.h"
#include "backends/codecs/json_tree.h"
#include "backends/codecs/rest_metadata.h"
#include "harness/reports/masking.h"

namespace oipcheck::harness {
namespace {

constexpr const char* kUnreadableRequest = "the request cannot be read";

// Any other error says that the server was busy, broken or closed to this client, which a test should not
// expect.
void take_error(Code code, const std::string& message, Inference& inference) {
  if (code == Code::kInvalidArgument) {
    inference.responses = {Status(code, printable(message))};
  } else {
    inference.obstacle = "the server failed, or gave no verdict on the request";
  }
}

void take_response(Result<InferResponse> response, Inference& inference) {
  if (response.ok()) {
    inference.responses.push_back(std::move(response));
  } else {
    inference.obstacle = "the reply cannot be read";
  }
}

Result<RestRequest> rest_request_in(const transport::RawCall& call) {
  OIP_ASSIGN(const RestParts parts, split_rest_body(call.body, find_header(call.headers, kJsonLengthHeader)));
  return decode_rest_request(parts);
}

Result<std::string> plain_body_of(const transport::RawAnswer& answer, std::size_t max_bytes) {
  if (find_header(answer.headers, "Content-Encoding").value_or("identity") == "identity") return answer.body;
  return decompress(answer.body, max_bytes);
}

Result<InferResponse> rest_response_in(const transport::RawAnswer& answer, std::size_t max_bytes) {
  OIP_ASSIGN(const std::string body, plain_body_of(answer, max_bytes));
  OIP_ASSIGN(const RestParts parts, split_rest_body(body, find_header(answer.headers, kJsonLengthHeader)));
  return decode_rest_response(parts);
}

void take_http_error(const transport::RawAnswer& answer, std::size_t max_bytes, Inference& inference) {
  const bool is_a_verdict = answer.status == 400 || answer.status == 422;
  Result<std::string> body = plain_body_of(answer, max_bytes);
  if (body.ok() && body->starts_with("data:")) body = join(EventParser().feed(*body), "");
  take_error(is_a_verdict ? Code::kInvalidArgument : Code::kInternal,
             body.ok() ? decode_rest_error(*body) : "", inference);
}

// Moves them to `found`, from where the recording takes them as it does those of any request.
void take_out_secret_parameters(JsonTree& tree, Parameters& found) {
  std::erase_if(tree.items, [&](const JsonTree& member) {
    if (member.kind != JsonValue::Kind::kString || !names_a_secret_parameter(member.key)) return false;
    found[fmt::format("{} secret", found.size())] = member.text;
    return true;
  });
  for (JsonTree& item : tree.items) take_out_secret_parameters(item, found);
}

void take_generated(const transport::RawAnswer& answer, Action action, std::size_t max_bytes,
                    Inference& inference) {
  const Result<std::string> body = plain_body_of(answer, max_bytes);
  if (!body.ok()) return take_response(body.status(), inference);
  EventParser parser;
  for (const std::string& json : sends_events(action) ? parser.feed(*body) : std::vector{*body}) {
    if (generate_error_in(json)) return take_error(Code::kInternal, "", inference);
    Result<InferResponse> response = decode_generate_response(json);
    // A stub cannot send a response that has no outputs.
    const bool is_empty = sends_events(action) && response.ok() && response->outputs.empty();
    if (!is_empty) take_response(std::move(response), inference);
  }
  if (!parser.check_framing().ok()) take_response(parser.check_framing(), inference);
  if (answer.delivery != transport::Delivery()) inference.obstacle = "its stream did not come to its end";
}

Inference generated_inference_in(const PassedCall& passed, const Route& route, std::size_t max_bytes) {
  if (!JsonDocument::parse(passed.call.body).ok()) return {.obstacle = kUnreadableRequest};
  JsonTree body = JsonTree::parse(passed.call.body);
  Parameters secrets;
  take_out_secret_parameters(body, secrets);
  body.erase("id");
  Result<InferRequest> request = decode_generate_request(body.dump(), {}, GenerateRules::kSpecification);
  if (!request.ok()) return {.request = {.parameters = secrets}, .obstacle = kUnreadableRequest};
  Inference inference{.request = *std::move(request),
                      .streamed = true,
                      .generate = GenerateRequest{route.model, route.version, route.action, body.dump()}};
  inference.request.model = route.model;
  inference.request.version = route.version;
  inference.request.parameters.merge(secrets);
  if (passed.answer.status == 200) {
    take_generated(passed.answer, route.action, max_bytes, inference);
  } else {
    take_http_error(passed.answer, max_bytes, inference);
  }
  return inference;
}

Inference rest_inference_in(const PassedCall& passed, std::size_t max_bytes) {
  const auto& [call, answer] = passed;
  const Route route = *find_route(call.path);
  if (route.action != Action::kInfer) return generated_inference_in(passed, route, max_bytes);
  Result<RestRequest> decoded = rest_request_in(call);
  if (!decoded.ok()) return {.obstacle = kUnreadableRequest};
  Inference inference{std::move(decoded->request),
                      find_header(call.headers, kJsonLengthHeader) ? Wire::kRestBinary : Wire::kRestJson};
  inference.request.model = route.model;
  inference.request.version = route.version;
  if (answer.status == 200) {
    take_response(rest_response_in(answer, max_bytes), inference);
  } else {
    take_http_error(answer, max_bytes, inference);
  }
  return inference;
}

}  // namespace

std::optional<Action> action_of(const transport::RawCall& call) {
  if (call.transport == Transport::kGrpc) {
    if (!call.path.starts_with(kGrpcServicePath)) return std::nullopt;
    return find_grpc_action(std::string_view(call.path).substr(kGrpcServicePath.size()));
  }
  const std::optional<Route> route = find_route(call.path);
  if (!route || call.method != http_method_of(route->action)) return std::nullopt;
  return route->action;
}

Inference inference_in_message(std::string_view message) {
  Result<GrpcRequest> decoded = decode_grpc_request(message);
  if (!decoded.ok()) return {.request = decode_grpc_envelope(message), .obstacle = kUnreadableRequest};
  return {std::move(decoded->request), decoded->form == GrpcForm::kRaw ? Wire::kGrpcRaw : Wire::kGrpcTyped};
}

Inference inference_in(const PassedCall& passed, std::size_t max_bytes) {
  if (passed.call.transport == Transport::kRest) return rest_inference_in(passed, max_bytes);
  Inference inference = inference_in_message(passed.call.body);
  if (!inference.obstacle.empty()) return inference;
  if (passed.answer.status == 0) {
    take_response(decode_grpc_response(passed.answer.body), inference);
  } else {
    take_error(code_of_grpc_status(passed.answer.status), passed.answer.body, inference);
  }
  return inference;
}

ModelMetadata metadata_in(const PassedCall& passed) {
  constexpr std::size_t kMaxBytes = std::size_t{1} << 20;
  const Transport transport = passed.call.transport;
  const Result<std::string> body = plain_body_of(passed.answer, kMaxBytes);
  if (passed.answer.status != (transport == Transport::kRest ? 200 : 0) || !body.ok() ||
      body->size() > kMaxBytes)
    return {};
  return transport::model_metadata_in({.body = *body, .asked = {transport}});
}

}  // namespace oipcheck::harness
