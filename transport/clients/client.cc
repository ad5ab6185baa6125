#include "transport/clients/client.h"

#include "backends/codecs/generate_codec.h"
#include "backends/codecs/grpc_codec.h"
#include "backends/codecs/grpc_stream.h"

namespace oipcheck::transport {
namespace {

Result<InferResponse> decode(const Reply& reply) {
  if (reply.asked.route && reply.asked.route->action == Action::kGenerate)
    return decode_generate_response(reply.body);
  std::span<const std::string> shared;
  if (reply.asked.inference) shared = reply.asked.inference->shared_outputs;
  if (!reply.on_rest()) return decode_grpc_response(reply.body, shared);
  OIP_ASSIGN(const RestParts parts,
             split_rest_body(reply.body, find_header(reply.headers, kJsonLengthHeader)));
  return decode_rest_response(parts, shared);
}

Reply message_in(std::string_view bytes) {
  Result<StreamedMessage> message = decode_streamed_message(bytes);
  Reply reply{.asked = {Transport::kGrpc}, .sent = {"ModelInfer"}, .streamed = true};
  if (!message.ok()) {
    reply.outcome = Outcome::kGarbled;
    reply.message = message.status().message();
    return reply;
  }
  if (!message->error.empty()) reply.outcome = Outcome::kRefusal;
  reply.message = std::move(message->error);
  reply.body = std::move(message->response);
  reply.response = decode(reply);
  return reply;
}

}  // namespace

Reply Client::send(const Request& request, const SendOptions& options) {
  Reply reply = options.is_cancelled() ? cancelled() : exchange(request, options);
  reply.asked = summarize(request, options.wire);
  if (reply.denies_access()) reply.outcome = Outcome::kOtherStatus;
  // On the protocol's own routes, such a reply breaks a rule.
  if (reply.succeeded() && !reply.asked.route) {
    if (auto error = lone_error_in(reply)) {
      reply.outcome = Outcome::kOtherStatus;
      reply.message = *std::move(error);
    }
  }
  if (reply.succeeded() && (reply.on_rest() || reply.sent.method == "ModelInfer"))
    reply.response = decode(reply);
  if (reply.response.ok()) reply.response->made_up = find_header(reply.headers, kMadeUpHeader).has_value();
  return reply;
}

Reply Client::stream(std::span<const InferRequest> requests, const SendOptions& options,
                     const OnMessage& on_message) {
  std::vector<std::string> encoded;
  std::vector<RequestSummary> asked;
  std::map<std::string_view, std::size_t> by_id;
  for (const InferRequest& request : requests) {
    asked.push_back(summarize(request, options.wire));
    by_id[request.id] = encoded.size();
    encoded.push_back(encoded_or_throw(encode_grpc_request(request, grpc_form_of(options.wire))));
  }
  const auto on_bytes = [&](std::string bytes) {
    // Each message keeps its request as evidence, so a large one is left out.
    constexpr std::size_t kMaxEvidenceBytes = 4096;
    Reply message = message_in(std::exchange(bytes, {}));
    auto owner = by_id.begin();
    if (requests.size() > 1) owner = by_id.find(decode_grpc_reply_id(message.body));
    if (owner == by_id.end()) return on_message(std::nullopt, std::move(message));
    const std::size_t position = owner->second;
    message.asked = asked[position];
    if (encoded[position].size() <= kMaxEvidenceBytes) message.sent.body = encoded[position];
    if (!message.succeeded()) message.response = Reply().response;
    on_message(position, std::move(message));
  };
  Reply end = exchange_stream(encoded, options, on_bytes);
  end.asked = {Transport::kGrpc};
  end.sent = {.method = "ModelInfer", .body = encoded.front()};
  if (end.denies_access()) end.outcome = Outcome::kOtherStatus;
  return end;
}

std::shared_ptr<RequestStream> Client::start_stream(RawCall /*call*/, OnAnswer /*on_answer*/) {
  throw std::logic_error("only gRPC has streams");
}

Reply Client::exchange_stream(std::span<const std::string> /*requests*/, const SendOptions& /*options*/,
                              const OnBytes& /*on_bytes*/) {
  throw std::logic_error("only gRPC has streams");
}

}  // namespace oipcheck::transport
