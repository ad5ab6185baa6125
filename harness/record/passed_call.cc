#include "harness/record/passed_call.h"

#include "backends/codecs/compression.h"
#include "backends/codecs/grpc_status.h"
#include "backends/codecs/rest_metadata.h"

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

Inference rest_inference_in(const PassedCall& passed, std::size_t max_bytes) {
  const auto& [call, answer] = passed;
  Result<RestRequest> decoded = rest_request_in(call);
  if (!decoded.ok()) return {.obstacle = kUnreadableRequest};
  Inference inference{std::move(decoded->request),
                      find_header(call.headers, kJsonLengthHeader) ? Wire::kRestBinary : Wire::kRestJson};
  const Route route = *find_route(call.path);
  inference.request.model = route.model;
  inference.request.version = route.version;
  if (answer.status == 200) {
    take_response(rest_response_in(answer, max_bytes), inference);
  } else {
    const bool is_a_verdict = answer.status == 400 || answer.status == 422;
    const Result<std::string> body = plain_body_of(answer, max_bytes);
    take_error(is_a_verdict ? Code::kInvalidArgument : Code::kInternal,
               body.ok() ? decode_rest_error(*body) : "", inference);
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
