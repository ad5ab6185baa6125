#include "mocks/rest/http_listener.h"

#include "backends/system/descriptor.h"
#include "mocks/rest/connection_threads.h"
#include "mocks/service/service.h"

namespace oipcheck {
namespace {

using namespace std::chrono_literals;

constexpr int kListenBacklog = 1024;
constexpr auto kPatience = 300s;
constexpr auto kShutdownGrace = 500ms;
// These tell connections that are past the limit so, and wait only briefly for their requests.
constexpr std::size_t kSpareThreads = 16;
constexpr auto kSparePatience = 1s;

// The library's handlers are given nothing of the connection, whose thread they run on.
struct OpenCall {
  ClientConnection& connection;
  bool one_too_many;
  bool keep_open = !one_too_many;
  std::string method;
  Headers headers;
};
thread_local OpenCall* current = nullptr;

class TaskQueue final : public httplib::TaskQueue {
 public:
  explicit TaskQueue(std::size_t max_threads) : threads_(max_threads) {}

  void enqueue(std::function<void()> task) override { threads_.run(std::move(task)); }
  void shutdown() override { threads_.join(); }

 private:
  ConnectionThreads threads_;
};

// Sends every request to the one handler, which reads its body whatever the method or path, and hides
// the headers that would make cpp-httplib parse a form, cut the reply, compress it or wait for a body.
void normalize(httplib::Request& request) {
  current->connection.end_of_head();
  for (const char* added : {"REMOTE_ADDR", "REMOTE_PORT", "LOCAL_ADDR", "LOCAL_PORT"})
    request.headers.erase(added);
  current->method = request.method;
  current->headers.assign(request.headers.begin(), request.headers.end());
  for (const char* header : {"Content-Type", "Accept-Encoding"}) request.headers.erase(header);
  request.ranges.clear();
  if (!request.has_header("Content-Length") && !request.has_header("Transfer-Encoding"))
    request.set_header("Content-Length", "0");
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
  current->connection.deliver_with(answer.delivery);
}

}  // namespace

HttpListener::HttpListener(ListenOptions options, Handler handler)
    : options_(std::move(options)), handler_(std::move(handler)) {
  set_tcp_nodelay(true);
  set_keep_alive_timeout(kPatience.count());
  set_keep_alive_max_count(std::numeric_limits<std::int32_t>::max());
  new_task_queue = [this] { return new TaskQueue(options_.max_connections + kSpareThreads); };
  // The default adds SO_REUSEPORT, under which a second server would silently share the port.
  set_socket_options([](socket_t socket) {
    const int on = 1;
    setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  });
  add_handlers();
}

// A reply that is under way gets a moment to leave.
HttpListener::~HttpListener() {
  stop();
  std::unique_lock lock(mutex_);
  stopping_ = true;
  for (const int socket : sockets_) shutdown(socket, SHUT_RD);
  on_last_socket_.wait_for(lock, kShutdownGrace, [this] { return sockets_.empty(); });
  for (const int socket : sockets_) shutdown(socket, SHUT_RDWR);
  lock.unlock();
  if (thread_.joinable()) thread_.join();
}

Status HttpListener::start() {
  OIP_ASSIGN(tls_, make_tls_context(options_.tls));
  errno = EADDRNOTAVAIL;  // Stands if the host does not resolve.
  port_ = options_.port == 0 ? bind_to_any_port(options_.host) : options_.port;
  const bool bound = options_.port == 0 ? port_ > 0 : bind_to_port(options_.host, port_);
  // The library's own backlog is 5.
  if (!bound || ::listen(svr_sock_, kListenBacklog) != 0)
    return unavailable("cannot serve REST on {}: {}", options_.address_with(options_.port),
                       last_system_error());
  thread_ = std::thread([this] { listen_after_bind(); });
  // A stop() before this point would be lost, and the library has no event for it.
  while (!is_running()) std::this_thread::yield();
  return {};
}

void HttpListener::add_handlers() {
  using httplib::Request;
  using httplib::Response;
  const auto handle = [this](const Request& request, Response& response, const BodyReader& read_body) {
    send(current->one_too_many
             ? rest_error(503, fmt::format("the server already has the limit of {} connections",
                                           options_.max_connections))
             : handler_({current->method, request.target, std::move(current->headers)}, read_body,
                        current->keep_open),
         response);
    // The library then says so in the reply.
    if (!current->keep_open) const_cast<Request&>(request).headers = {{"Connection", "close"}};
  };
  Post("/", [handle](const Request& request, Response& response, const httplib::ContentReader& reader) {
    handle(request, response, [&](const httplib::ContentReceiver& take) { return reader(take); });
  });
  Get("/", [handle](const Request& request, Response& response) {
    handle(request, response, [](const auto& /*take*/) { return true; });
  });
  set_exception_handler([](const Request&, Response& response, const std::exception_ptr&) {
    send(rest_error(500, "the server failed while handling the request"), response);
  });
  set_error_handler([](const Request&, Response& response) {
    if (response.body.empty())
      send(rest_error(response.status, "the request line or a header is malformed or too long"), response);
  });
}

bool HttpListener::process_and_close_socket(socket_t socket) {
  std::unique_lock lock(mutex_);
  if (!stopping_) {
    sockets_.insert(socket);
    const bool one_too_many = sockets_.size() > options_.max_connections;
    lock.unlock();
    serve(socket, one_too_many);
    lock.lock();
    sockets_.erase(socket);
    if (sockets_.empty()) on_last_socket_.notify_all();
  }
  return close(socket) == 0;
}

void HttpListener::serve(int socket, bool one_too_many) {
  ClientConnection connection(socket, tls_.get(), one_too_many ? kSparePatience : kPatience);
  for (bool open = true; open && connection.await_request();) {
    OpenCall exchange{connection, one_too_many};
    current = &exchange;
    bool client_closes = false;
    const bool handled = process_request(connection, false, client_closes, normalize);
    open = connection.finish_reply() && handled && exchange.keep_open && !client_closes;
    current = nullptr;
  }
}

}  // namespace oipcheck
