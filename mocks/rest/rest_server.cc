#include "mocks/rest/rest_server.h"

#include <httplib.h>

#include <system_error>

#include "backends/tensor/text.h"
#include "mocks/rest/connection_threads.h"
#include "mocks/rest/rest_routes.h"

namespace oipcheck {
namespace {

// cpp-httplib waits with select(), which cannot watch descriptors from 1024 up.
constexpr std::size_t kMaxConnections = 900;
constexpr int kListenBacklog = 1024;
// Stopping waits out idle connections, so this is also the time that it can take.
constexpr time_t kKeepAliveSeconds = 1;
// How far past the limit a body is read and dropped, so that the client sees its 413 and can go on.
constexpr std::size_t kMaxDrainBytes = std::size_t{64} << 20;
constexpr const char* kMethodHeader = "Oipcheck-Method";
constexpr const char* kLabelledHeader = "Oipcheck-Had-Content-Type";

class TaskQueue final : public httplib::TaskQueue {
 public:
  void enqueue(std::function<void()> task) override { threads_.run(std::move(task)); }
  void shutdown() override { threads_.join(); }

 private:
  ConnectionThreads threads_{kMaxConnections};
};

// Sends every request to the one handler, which reads its body whatever the method or path, and hides
// the headers that would make cpp-httplib parse a form, cut the reply, compress it or wait for a body.
void normalize(httplib::Request& request) {
  const bool labelled = request.has_header("Content-Type");
  for (const char* header : {"Content-Type", "Accept-Encoding", kMethodHeader, kLabelledHeader})
    request.headers.erase(header);
  if (labelled) request.set_header(kLabelledHeader, "yes");
  request.ranges.clear();
  if (!request.has_header("Content-Length") && !request.has_header("Transfer-Encoding"))
    request.set_header("Content-Length", "0");
  request.set_header(kMethodHeader, request.method);
  if (request.method != "HEAD") request.method = "POST";
  request.path = "/";
}

void send(RestAnswer answer, httplib::Response& response) {
  response.status = answer.status;
  for (const auto& [name, value] : answer.headers) response.set_header(name, value);
  if (!response.has_header("Content-Type"))
    response.set_header("Content-Type", std::string(answer.body.content_type()));
  if (answer.body.json_length)
    response.set_header(std::string(kJsonLengthHeader), std::to_string(*answer.body.json_length));

  response.body = std::move(answer.body.bytes);
}

class RestServer final : public Server {
 public:
  RestServer(const Service& service, ListenOptions options)
      : service_(service), options_(std::move(options)) {
    configure_sockets();
    add_handlers();
  }

  ~RestServer() override {
    server_.stop();
    if (listener_.joinable()) listener_.join();
  }

  Status start() {
    errno = EADDRNOTAVAIL;  // Stands if the host does not resolve.
    port_ = options_.port == 0 ? server_.bind_to_any_port(options_.host) : options_.port;
    const bool bound = options_.port == 0 ? port_ > 0 : server_.bind_to_port(options_.host, port_);
    // The library's own backlog is 5.
    if (!bound || ::listen(socket_, kListenBacklog) != 0) {
      const std::error_code error(errno, std::generic_category());
      return unavailable("cannot serve REST on {}: {}", options_.address_with(options_.port),
                         error.message());
    }
    listener_ = std::thread([this] { server_.listen_after_bind(); });
    // A stop() before this point would be lost, and the library has no event for it.
    while (!server_.is_running()) std::this_thread::yield();
    return {};
  }

  std::string address() const override { return options_.address_with(port_); }

 private:
  void configure_sockets() {
    server_.set_tcp_nodelay(true);
    server_.set_keep_alive_max_count(std::numeric_limits<std::size_t>::max());
    server_.set_keep_alive_timeout(kKeepAliveSeconds);
    server_.new_task_queue = [] { return new TaskQueue; };
    // The default adds SO_REUSEPORT, under which a second server would silently share the port.
    server_.set_socket_options([this](socket_t socket) {
      const int on = 1;
      setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
      socket_ = socket;
    });
  }

  void add_handlers() {
    using httplib::Request;
    using httplib::Response;
    server_.set_pre_routing_handler([](const Request& request, Response&) {
      normalize(const_cast<Request&>(request));
      return httplib::Server::HandlerResponse::Unhandled;
    });
    server_.Post("/",
                 [this](const Request& request, Response& response, const httplib::ContentReader& reader) {
                   send(read_and_answer(request, reader), response);
                 });
    server_.Get("/",
                [this](const Request& request, Response& response) { send(answer(request, ""), response); });
    server_.set_exception_handler([](const Request&, Response& response, const std::exception_ptr&) {
      send(rest_error(500, "the server failed while handling the request"), response);
    });
    server_.set_error_handler([](const Request&, Response& response) {
      if (response.body.empty())
        send(rest_error(response.status, "the request line or a header is malformed or too long"), response);
    });
  }

  // The library's own limit looks only at Content-Length, so chunked and compressed bodies would pass it.
  RestAnswer read_and_answer(const httplib::Request& request, const httplib::ContentReader& reader) const {
    const std::size_t limit = options_.max_request_bytes;
    std::string body;
    std::size_t size = parse_number<std::size_t>(request.get_header_value("Content-Length")).value_or(0);
    bool complete = false;
    if (size <= limit + kMaxDrainBytes) {
      size = 0;
      complete = reader([&](const char* data, std::size_t length) {
        size += length;
        if (size <= limit) body.append(data, length);
        return size <= limit + kMaxDrainBytes;
      });
    }
    if (size > limit)
      return rest_error(413, fmt::format("the body is larger than the limit of {} bytes", limit));
    if (!complete)
      return rest_error(400, "the body is cut off, or does not match its transfer or content encoding");
    return answer(request, std::move(body));
  }

  RestAnswer answer(const httplib::Request& request, std::string body) const {
    const std::string method = request.get_header_value(kMethodHeader);
    RestCall call{.method = method,
                  .target = request.target,
                  .has_content_type = request.has_header(kLabelledHeader),
                  .body = std::move(body)};
    if (const std::string name(kJsonLengthHeader); request.has_header(name))
      call.json_length = request.get_header_value(name);
    return route_rest_call(service_, std::move(call));
  }

  const Service& service_;
  ListenOptions options_;
  httplib::Server server_;
  socket_t socket_ = INVALID_SOCKET;
  int port_ = 0;
  std::thread listener_;
};

}  // namespace

Result<std::unique_ptr<Server>> start_rest_server(const Service& service, const ListenOptions& options) {
  auto server = std::make_unique<RestServer>(service, options);
  OIP_TRY(server->start());
  return std::unique_ptr<Server>(std::move(server));
}

}  // namespace oipcheck
