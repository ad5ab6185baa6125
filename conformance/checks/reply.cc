#include "conformance/checks/reply.h"

#include "backends/codecs/grpc_codec.h"
#include "backends/codecs/grpc_status.h"
#include "backends/codecs/rest_metadata.h"

namespace oipcheck {

void Sent::keep_body(std::span<const std::string_view> pieces) {
  constexpr std::size_t kMaxKeptBytes = std::size_t{1} << 20;
  for (const std::string_view piece : pieces) {
    const std::string_view kept = piece.substr(0, kMaxKeptBytes - body.size());
    body += kept;
    omitted_bytes += piece.size() - kept.size();
  }
}

std::string status_text(int status, Transport transport) {
  return transport == Transport::kRest ? fmt::format("HTTP {}", status) : "gRPC " + grpc_status_name(status);
}

std::string describe(const Reply& reply) {
  constexpr std::size_t kMaxMessageBytesShown = 400;
  if (reply.succeeded()) return "success";
  std::string message = excerpt(reply.message, kMaxMessageBytesShown);
  if (!reply.answered()) return message;
  if (reply.streamed) return "an error on the stream: " + message;
  const Transport transport = reply.asked.transport;
  const std::string status =
      transport == Transport::kNone ? std::string(name_of(reply.code)) : status_text(reply.status, transport);
  return message.empty() ? status : fmt::format("{}: {}", status, message);
}

std::string may_refuse(Wire wire, std::string_view what, const Reply& refusal) {
  return fmt::format("the server refuses {} as {}, which it may ({})", what, name_of(wire),
                     status_text(refusal.status, transport_of(wire)));
}

ServerMetadata server_metadata_in(const Reply& reply) {
  return reply.on_rest() ? decode_rest_server_metadata(reply.body) : decode_grpc_server_metadata(reply.body);
}

ModelMetadata model_metadata_in(const Reply& reply) {
  return reply.on_rest() ? decode_rest_model_metadata(reply.body) : decode_grpc_model_metadata(reply.body);
}

bool says_yes(const Reply& reply) {
  if (!reply.succeeded() || reply.on_rest()) return reply.succeeded();
  const Result<bool> flag = decode_grpc_flag(reply.body);
  return flag.ok() && *flag;
}

}  // namespace oipcheck
