#include "mocks/rest/rest_server.h"

#include "backends/tensor/text.h"
#include "mocks/rest/awaited_call.h"
#include "mocks/rest/http_listener.h"

namespace oipcheck::mocks {
namespace {

// A body is read and dropped this far past the limit, so that the client sees its 413 and can go on.
constexpr std::size_t kMaxDrainBytes = std::size_t{64} << 20;
// A client's Content-Length alone makes the server set aside at most this much.
constexpr std::size_t kMaxReservedBytes = std::size_t{16} << 20;

// The library's own limit looks only at Content-Length, so chunked and compressed bodies would pass it.
transport::RawAnswer read_and_answer(transport::Endpoint& endpoint, const ListenOptions& options,
                                     RequestHead& head, ClientConnection& connection,
                                     const BodyReader& read_body, bool& keep_open, NextPiece& next_piece) {
  transport::RawCall call{Transport::kRest, head.method, head.target, std::move(head.headers)};
  const std::size_t limit = options.max_request_bytes;
  std::size_t size =
      parse_number<std::size_t>(find_header(call.headers, "Content-Length").value_or("")).value_or(0);
  keep_open = false;
  if (size <= limit + kMaxDrainBytes) {
    call.body.reserve(std::min(std::exchange(size, 0), kMaxReservedBytes));
    keep_open = read_body([&](const char* data, std::size_t length) {
      size += length;
      if (size <= limit) call.body.append(data, length);
      return size <= limit + kMaxDrainBytes;
    });
  }
  if (size > limit)
    return transport::http_error(413, fmt::format("the body is larger than the limit of {} bytes", limit));
  const std::string_view encoding = find_header(call.headers, "Content-Encoding").value_or("identity");
  if (encoding != "identity" && encoding != "gzip" && encoding != "deflate")
    return transport::http_error(
        options.unknown_encoding_status,
        fmt::format("the Content-Encoding {} is not gzip or deflate", cite(encoding)));
  if (!keep_open)
    return transport::http_error(400,
                                 "the body is cut off, or does not match its transfer or content encoding");
  if (call.path.size() > kMaxTargetBytes) {
    const HttpRefusal refusal = target_too_long();
    return transport::http_error(refusal.status, refusal.message);
  }
  const auto awaited = std::make_shared<AwaitedCall>(endpoint, std::move(call),
                                                     [&connection] { return connection.client_has_left(); });
  std::optional<transport::RawAnswer> answer = awaited->next();
  if (!answer) return transport::http_error(503, "the client has left");
  if (answer->has_more) {
    awaited->use_shortcut([&connection](transport::RawAnswer& piece) {
      return piece.delivery == transport::Delivery() && connection.send_piece_without_waiting(piece.body);
    });
    next_piece = std::bind_front(&AwaitedCall::next, awaited);
  }
  return *std::move(answer);
}

class RestServer final : public Server {
 public:
  RestServer(transport::Endpoint& endpoint, const ListenOptions& options)
      : listener_(options, std::bind_front(read_and_answer, std::ref(endpoint), options)) {}

  Status start() { return listener_.start(); }
  std::string address() const override { return listener_.address(); }

 private:
  HttpListener listener_;
};

}  // namespace

Result<std::unique_ptr<Server>> start_rest_server(transport::Endpoint& endpoint,
                                                  const ListenOptions& options) {
  auto server = std::make_unique<RestServer>(endpoint, options);
  OIP_TRY(server->start());
  return std::unique_ptr<Server>(std::move(server));
}

}  // namespace oipcheck::mocks
