#include "conformance/checks/evidence.h"

#include "backends/codecs/grpc_codec.h"
#include "backends/codecs/grpc_status.h"
#include "backends/codecs/grpc_stream.h"

namespace oipcheck::conformance {
namespace {

constexpr std::size_t kMaxBytesShown = 600;
constexpr std::size_t kMaxBinaryBytesShown = 64;
constexpr std::size_t kMaxCommandBodyBytes = std::size_t{8} << 10;
constexpr std::size_t kMaxDecodedBytes = std::size_t{1} << 20;

// Others, such as cookies, may be secrets.
constexpr auto kShownHeaders =
    std::to_array<std::string_view>({"Content-Type", "Content-Encoding", "Location", kJsonLengthHeader});

std::string shortened(std::string_view text, std::size_t omitted_bytes = 0) {
  const std::string shown = excerpt(text, kMaxBytesShown);
  return text.size() > kMaxBytesShown ? fmt::format("{} ({} bytes)", shown, text.size() + omitted_bytes)
                                      : shown;
}

std::vector<std::string> http_lines(std::string first, const Headers& headers, std::string_view body,
                                    std::size_t omitted_bytes = 0) {
  std::vector<std::string> lines{std::move(first)};
  for (const std::string_view name : kShownHeaders) {
    if (const auto value = find_header(headers, name))
      lines.push_back(fmt::format("{}: {}", name, shortened(*value)));
  }
  const auto json_length = find_header(headers, kJsonLengthHeader);
  const Result<RestParts> split = split_rest_body(body, json_length);
  const RestParts parts = split.ok()           ? *split
                          : json_length == "0" ? RestParts{.binary = body}
                                               : RestParts{body};
  if (!parts.json.empty()) lines.push_back(shortened(parts.json, parts.binary.empty() ? omitted_bytes : 0));
  if (!parts.binary.empty()) {
    lines.push_back(fmt::format("{} of binary data: {}{}",
                                count_of(parts.binary.size() + omitted_bytes, "byte"),
                                to_hex(parts.binary.substr(0, kMaxBinaryBytesShown)),
                                parts.binary.size() > kMaxBinaryBytesShown ? " ..." : ""));
  }
  return lines;
}

std::string grpc_line(const std::string& type, const std::string& message, std::size_t omitted_bytes = 0) {
  const std::size_t size = message.size() + omitted_bytes;
  return fmt::format(
      "{} {{ {} }}", printable(type),
      size > kMaxDecodedBytes ? count_of(size, "byte") : shortened(grpc_message_text(type, message)));
}

}  // namespace

std::optional<Evidence> evidence_of(const transport::Reply& reply) {
  const transport::Sent& sent = reply.sent;
  if (reply.asked.transport == Transport::kNone || reply.joined) return std::nullopt;
  if (!reply.on_rest()) {
    return Evidence{{grpc_line(sent.method + "Request", sent.body, sent.omitted_bytes)},
                    {reply.succeeded() ? grpc_line(sent.method + "Response", reply.body) : describe(reply)}};
  }
  const bool too_long = sent.body.size() > kMaxCommandBodyBytes;
  return Evidence{
      http_lines(printable(sent.method + " " + sent.url), sent.headers, sent.body, sent.omitted_bytes),
      reply.answered()
          ? http_lines(transport::status_text(reply.status, Transport::kRest), reply.headers, reply.body)
          : std::vector{describe(reply)},
      transport::Sent{sent.method, sent.url, sent.headers, too_long ? "" : sent.body}, too_long};
}

fixtures::SeenReply seen_of(const transport::Reply& reply) {
  using Fault = fixtures::SeenReply::TransportFault;
  const bool was_cut =
      reply.outcome == transport::Outcome::kDropped && reply.status == 200 && !reply.headers.empty();
  if (!reply.answered() && !was_cut)
    return {reply.outcome == transport::Outcome::kTimeout ? Fault::kTimeout : Fault::kDropped};
  if (reply.on_rest()) {
    fixtures::SeenReply seen{
        .transport_fault = was_cut ? Fault::kCut : Fault::kNone, .status = reply.status, .body = reply.body};
    for (const std::string_view name : {std::string_view("Content-Type"), kJsonLengthHeader}) {
      if (const auto value = find_header(reply.headers, name)) seen.headers.emplace_back(name, *value);
    }
    return seen;
  }
  if (reply.streamed) {
    const std::string message = encode_streamed_message({reply.message, reply.body});
    return {.body = message, .text = grpc_line("ModelStreamInferResponse", message)};
  }
  const bool direct = reply.asked.transport == Transport::kNone;
  if (!reply.succeeded())
    return {.status = direct ? grpc_status_of(reply.code) : reply.status, .body = reply.message};
  const std::string body =
      direct && reply.response.ok() ? *encode_grpc_response(*reply.response, GrpcForm::kRaw) : reply.body;
  return {.body = body, .text = grpc_line((direct ? "ModelInfer" : reply.sent.method) + "Response", body)};
}

}  // namespace oipcheck::conformance
