#include "mocks/rest/http_library.h"

#include <httplib.h>

namespace oipcheck::mocks {
namespace {

// The library's own backlog is 5.
constexpr int kListenBacklog = 1024;

// Returns the head that the library is shown in place of the client's. It has only what frames the body, so
// that the library has one route, and no reason to parse a form, to cut the reply or to compress it.
std::string framing_head(const RequestHead& head) {
  if (head.method == "HEAD") return "HEAD / HTTP/1.1\r\n\r\n";
  std::string text = "POST / HTTP/1.1\r\n";
  if (head.chunked) {
    text += "Transfer-Encoding: chunked\r\n";
  } else {
    text += fmt::format("Content-Length: {}\r\n", head.content_length);
  }
  const auto encoding = find_header(head.headers, "Content-Encoding");
  if (encoding == "gzip" || encoding == "deflate") text += fmt::format("Content-Encoding: {}\r\n", *encoding);
  if (head.expects_continue) text += "Expect: 100-continue\r\n";
  return text + "\r\n";
}

// This is one request and its reply, as the stream that the library reads and writes.
class HttpExchange final : public httplib::Stream {
 public:
  HttpExchange(ClientConnection& connection, const RequestHead& head, const HttpLibrary::Responder& respond)
      : connection_(connection), respond_(respond), head_(framing_head(head)), keep_open_(head.keep_alive) {
    // The library does not read the body of a HEAD, so the next request could not be found.
    if (head.method == "HEAD" && (head.chunked || head.content_length > 0)) keep_open_ = false;
  }

  bool keep_open() const { return keep_open_; }
  bool body_follows_later() const { return body_follows_later_; }

  void answer(const BodyReader& read_body, httplib::Response& response) {
    bool keep_open = true;
    transport::RawAnswer answer = respond_(read_body, keep_open);
    fill_in(std::move(answer), keep_open, response);
  }

  void fill_in(transport::RawAnswer answer, bool keep_open, httplib::Response& response) {
    answered_ = true;
    body_follows_later_ = answer.has_more;
    if (!keep_open) keep_open_ = false;
    response.status = answer.status;
    for (const auto& [name, value] : answer.headers) response.set_header(name, value);
    if (!response.has_header("Content-Type")) response.set_header("Content-Type", "application/json");
    response.body = std::move(answer.body);
    connection_.deliver_with(answer.delivery);
  }

  ssize_t read(char* data, std::size_t size) override {
    if (head_bytes_read_ < head_.size()) {
      const std::size_t count = head_.copy(data, size, head_bytes_read_);
      head_bytes_read_ += count;
      return static_cast<ssize_t>(count);
    }
    // Later versions would go on to read all of a body that has been refused.
    if (answered_) return -1;
    const std::size_t count = connection_.read(data, size);
    if (count == 0) return -1;
    return static_cast<ssize_t>(count);
  }

  ssize_t write(const char* data, std::size_t size) override {
    if (!connection_.write({data, size})) return -1;
    return static_cast<ssize_t>(size);
  }

  bool is_readable() const override { return true; }
  void get_remote_ip_and_port(std::string& /*ip*/, int& /*port*/) const override {}
  void get_local_ip_and_port(std::string& /*ip*/, int& /*port*/) const override {}
  // The library needs no socket, and some versions refuse one whose number is 1,024 or more.
  socket_t socket() const override { return INVALID_SOCKET; }

  // Each version of the library declares only some of these, so none can be marked as an override.
  // NOLINTBEGIN(modernize-use-override)
#pragma GCC diagnostic push
#ifdef __clang__
#pragma GCC diagnostic ignored "-Winconsistent-missing-override"
#endif
  bool is_writable() const { return true; }
  bool wait_readable() const { return true; }
  bool wait_writable() const { return true; }
  time_t duration() const { return 0; }
#pragma GCC diagnostic pop
  // NOLINTEND(modernize-use-override)

 private:
  ClientConnection& connection_;
  const HttpLibrary::Responder& respond_;
  const std::string head_;
  std::size_t head_bytes_read_ = 0;
  bool keep_open_;
  bool answered_ = false;
  bool body_follows_later_ = false;
};

// The library's handlers are given nothing of the stream, but they run on its thread.
thread_local HttpExchange* current_exchange = nullptr;

}  // namespace

class HttpLibrary::Implementation final : public httplib::Server {
 public:
  explicit Implementation(std::chrono::seconds patience) {
    set_tcp_nodelay(true);
    // The responder has a limit of its own, which also counts chunked and compressed bodies.
    set_payload_max_length(std::numeric_limits<std::size_t>::max());
    // The default adds SO_REUSEPORT, under which a second server would silently share the port.
    set_socket_options([](socket_t socket) {
      const int on = 1;
      setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    });
    add_handlers(fmt::format("timeout={}", patience.count()));
  }

  Descriptor take_bound_socket() { return Descriptor(svr_sock_.exchange(INVALID_SOCKET)); }

  // It is a template so that the call which this version of the library lacks is not compiled.
  template <typename Exchange>
  bool process(Exchange& exchange) {
    bool closed = false;
    if constexpr (requires { this->process_request(exchange, false, closed, nullptr); }) {
      return this->process_request(exchange, false, closed, nullptr);
    } else {
      // Later versions also take the addresses and ports of both ends.
      return this->process_request(exchange, "", 0, "", 0, false, closed, nullptr);
    }
  }

 private:
  void add_handlers(const std::string& keep_alive) {
    using httplib::Request;
    using httplib::Response;
    Post("/", [](const Request&, Response& response, const httplib::ContentReader& reader) {
      current_exchange->answer([&](const httplib::ContentReceiver& take) { return reader(take); }, response);
    });
    // This one gets the HEAD requests.
    Get("/", [](const Request&, Response& response) {
      current_exchange->answer([](const auto& /*take*/) { return true; }, response);
    });
    set_exception_handler([](const Request&, Response& response, const std::exception_ptr&) {
      current_exchange->fill_in(transport::http_error(500, "the server failed while handling the request"),
                                false, response);
    });
    // The library has not seen what the client asked for, so what it says of the connection is replaced.
    set_post_routing_handler([keep_alive](const Request&, Response& response) {
      response.headers.erase("Connection");
      response.headers.erase("Keep-Alive");
      if (current_exchange->body_follows_later()) response.headers.erase("Content-Length");
      if (current_exchange->keep_open()) {
        response.set_header("Keep-Alive", keep_alive);
      } else {
        response.set_header("Connection", "close");
      }
    });
  }
};

HttpLibrary::HttpLibrary(std::chrono::seconds patience)
    : library_(std::make_unique<Implementation>(patience)) {}

HttpLibrary::~HttpLibrary() = default;

Result<HttpLibrary::BoundSocket> HttpLibrary::listen(const ListenOptions& options) {
  errno = EADDRNOTAVAIL;  // This stands if the host does not resolve.
  int port = options.port;
  if (port == 0) {
    port = library_->bind_to_any_port(options.host);
  } else {
    library_->bind_to_port(options.host, port);
  }
  Descriptor socket = library_->take_bound_socket();
  if (socket.get() < 0 || ::listen(socket.get(), kListenBacklog) != 0)
    return unavailable("cannot serve REST on {}: {}", options.address_with(options.port),
                       last_system_error());
  return BoundSocket{std::move(socket), port};
}

bool HttpLibrary::serve(ClientConnection& connection, const RequestHead& head, const Responder& respond) {
  HttpExchange exchange(connection, head, respond);
  current_exchange = &exchange;
  const bool written = library_->process(exchange);
  current_exchange = nullptr;
  return written && exchange.keep_open();
}

}  // namespace oipcheck::mocks
