#include "harness/targets/client.h"

#include "backends/codecs/grpc_codec.h"
#include "backends/codecs/grpc_stream.h"

namespace oipcheck {
namespace {

Result<InferResponse> decode(const Reply& reply) {
  const std::span<const std::string> shared = reply.asked.inference
                                                  ? std::span(reply.asked.inference->shared_outputs)
                                                  : std::span<const std::string>();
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
  Reply reply = is_called_off(options) ? called_off() : exchange(request, options);
  reply.asked = what_is_asked(request, options.wire);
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
  return reply;
}

StreamReply Client::stream(std::span<const InferRequest> requests, const SendOptions& options) {
  std::vector<std::string> encoded;
  std::vector<Asked> asked;
  std::map<std::string_view, std::size_t> by_id;
  for (const InferRequest& request : requests) {
    asked.push_back(what_is_asked(request, options.wire));
    by_id[request.id] = encoded.size();
    encoded.push_back(encoded_or_throw(
        encode_grpc_request(request, options.wire == Wire::kGrpcRaw ? GrpcForm::kRaw : GrpcForm::kTyped)));
  }
  std::vector<std::string> messages;
  StreamReply reply{exchange_stream(encoded, options, messages),
                    std::vector<std::vector<Reply>>(requests.size())};
  reply.end.asked = {Transport::kGrpc};
  reply.end.sent = {.method = "ModelInfer", .body = encoded.front()};
  if (reply.end.denies_access()) reply.end.outcome = Outcome::kOtherStatus;
  // Each message keeps its request as evidence, so a large one is left out.
  constexpr std::size_t kMaxEvidenceBytes = 4096;
  for (std::string& bytes : messages) {
    Reply message = message_in(std::exchange(bytes, {}));
    const auto owner = requests.size() == 1 ? by_id.begin() : by_id.find(decode_grpc_reply_id(message.body));
    if (owner == by_id.end()) {
      reply.strays.push_back(std::move(message));
      continue;
    }
    message.asked = asked[owner->second];
    if (encoded[owner->second].size() <= kMaxEvidenceBytes) message.sent.body = encoded[owner->second];
    if (!message.succeeded()) message.response = Reply().response;
    reply.by_request[owner->second].push_back(std::move(message));
  }
  return reply;
}

Reply Client::exchange_stream(std::span<const std::string> /*requests*/, const SendOptions& /*options*/,
                              std::vector<std::string>& /*messages*/) {
  throw std::logic_error("only gRPC has streams");
}

}  // namespace oipcheck
