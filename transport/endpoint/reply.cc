#include "transport/endpoint/reply.h"

#include "backends/codecs/grpc_codec.h"
#include "backends/codecs/grpc_status.h"
#include "backends/codecs/json_reader.h"
#include "backends/codecs/rest_metadata.h"

namespace oipcheck::transport {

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

std::string turns_away(const Reply& reply) {
  return fmt::format("the server turns the request away ({})",
                     status_text(reply.status, reply.asked.transport));
}

std::optional<std::string> lone_error_in(const Reply& reply) {
  // This spares a large reply a second parse.
  constexpr std::size_t kLeadBytes = 64;
  if (!reply.on_rest() || reply.body.substr(0, kLeadBytes).find(R"("error")") == std::string::npos)
    return std::nullopt;
  const Result<JsonDocument> document = JsonDocument::parse(reply.body);
  if (!document.ok() || !document->root().is(JsonValue::Kind::kObject) ||
      document->root().children().size() != 2)
    return std::nullopt;
  const JsonValue* error = document->root().find("error");
  if (error == nullptr) return std::nullopt;
  if (error->is(JsonValue::Kind::kObject)) return reply.body;
  if (error->is(JsonValue::Kind::kString) && !error->text().empty()) return std::string(error->text());
  return std::nullopt;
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

}  // namespace oipcheck::transport
