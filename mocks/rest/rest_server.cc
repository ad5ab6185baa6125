#include "mocks/rest/rest_server.h"

#include "backends/tensor/text.h"
#include "mocks/rest/http_listener.h"
#include "mocks/rest/rest_routes.h"

namespace oipcheck::mocks {
namespace {

// How far past the limit a body is read and dropped, so that the client sees its 413 and can go on.
constexpr std::size_t kMaxDrainBytes = std::size_t{64} << 20;
// What a client's claim alone can make the server set aside.
constexpr std::size_t kMaxReservedBytes = std::size_t{16} << 20;

// The library's own limit looks only at Content-Length, so chunked and compressed bodies would pass it.
RestAnswer read_and_answer(Service& service, std::size_t limit, RestCall call, const BodyReader& read_body,
                           bool& keep_open) {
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
    return rest_error(413, fmt::format("the body is larger than the limit of {} bytes", limit));
  const std::string_view encoding = find_header(call.headers, "Content-Encoding").value_or("identity");
  if (encoding != "identity" && encoding != "gzip" && encoding != "deflate")
    return rest_error(service.profile == Profile::kTriton ? 501 : 415,
                      fmt::format("the Content-Encoding {} is not gzip or deflate", cite(encoding)));
  if (!keep_open)
    return rest_error(400, "the body is cut off, or does not match its transfer or content encoding");
  call.json_length = find_header(call.headers, kJsonLengthHeader);
  return route_rest_call(service, std::move(call));
}

class RestServer final : public Server {
 public:
  RestServer(Service& service, const ListenOptions& options)
      : listener_(options, std::bind_front(read_and_answer, std::ref(service), options.max_request_bytes)) {}

  Status start() { return listener_.start(); }
  std::string address() const override { return listener_.address(); }

 private:
  HttpListener listener_;
};

}  // namespace

Result<std::unique_ptr<Server>> start_rest_server(Service& service, const ListenOptions& options) {
  auto server = std::make_unique<RestServer>(service, options);
  OIP_TRY(server->start());
  return std::unique_ptr<Server>(std::move(server));
}

}  // namespace oipcheck::mocks
