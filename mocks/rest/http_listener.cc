#include "mocks/rest/http_listener.h"

#include <sys/socket.h>

#include "backends/system/start_thread.h"

namespace oipcheck::mocks {
namespace {

using namespace std::chrono_literals;

constexpr auto kPatience = 300s;
constexpr auto kShutdownGrace = 500ms;
constexpr auto kAcceptRetryPause = 10ms;

// A connection that is turned away has a second from its arrival to send its request, so that silent ones
// do not each hold up the next for that long.
constexpr std::size_t kMaxRefusingThreads = 16;
constexpr std::chrono::microseconds kRefusalPatience = 1s;
constexpr std::chrono::microseconds kLeastRefusalPatience = 10ms;

// Returns whether the reply has been sent to its end.
bool send_pieces(ClientConnection& connection, bool as_chunks, transport::RawAnswer first,
                 const NextPiece& next_piece) {
  connection.begin_pieces(as_chunks);
  for (std::optional piece = std::move(first); piece; piece = next_piece()) {
    if (!connection.send_piece(piece->body, piece->delivery)) return false;
    if (!piece->has_more) return connection.end_pieces();
  }
  return false;
}

}  // namespace

HttpListener::HttpListener(ListenOptions options, Handler handler)
    : options_(std::move(options)), handler_(std::move(handler)), library_(kPatience) {}

HttpListener::~HttpListener() {
  if (!acceptor_.joinable()) return;
  std::unique_lock lock(mutex_);
  stopping_ = true;
  lock.unlock();
  shutdown(listening_.socket.get(), SHUT_RDWR);
  acceptor_.join();

  lock.lock();
  for (const auto& [socket, open] : sockets_) shutdown(socket, SHUT_RD);
  on_close_.wait_for(lock, kShutdownGrace, [this] { return sockets_.empty(); });
  for (const auto& [socket, open] : sockets_) shutdown(socket, SHUT_RDWR);
}

Status HttpListener::start() {
  OIP_ASSIGN(tls_, make_tls_context(options_.tls));
  OIP_ASSIGN(listening_, library_.listen(options_));
  OIP_TRY(refusing_.start_reserve());
  OIP_ASSIGN(acceptor_, start_thread([this] { accept_connections(); }));
  return {};
}

void HttpListener::accept_connections() {
  while (true) {
    Descriptor socket(accept4(listening_.socket.get(), nullptr, nullptr, SOCK_CLOEXEC));
    const int number = socket.get();
    if (number < 0) {
      // The process may be out of descriptors until a connection closes.
      std::unique_lock lock(mutex_);
      if (on_close_.wait_for(lock, kAcceptRetryPause, [this] { return stopping_; })) return;
      continue;
    }
    try {
      admit(std::move(socket));
    } catch (const std::bad_alloc&) {
      close_socket(number);
    }
  }
}

void HttpListener::admit(Descriptor socket) {
  const int number = socket.get();
  const std::scoped_lock lock(mutex_);
  OpenSocket& open = sockets_[number];
  open.descriptor = std::move(socket);

  Status status;
  if (served_count_ < options_.max_connections) {
    status = serving_.run(closing_after(number, [this, number] { serve(number); }));
  } else {
    status = unavailable("the server already has the limit of {} connections", options_.max_connections);
  }
  if (status.ok()) {
    open.served = true;
    ++served_count_;
    return;
  }
  const HttpRefusal refusal{503, status.message()};
  const auto arrival = std::chrono::steady_clock::now();
  refusing_.queue(closing_after(number, [=, this] { turn_away(number, refusal, arrival); }),
                  kMaxRefusingThreads);
}

ConnectionThreads::Task HttpListener::closing_after(int socket, std::function<void()> work) {
  return [this, socket, work = std::move(work)] {
    try {
      work();
    } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): there is no memory for a reply.
    }
    close_socket(socket);
  };
}

void HttpListener::close_socket(int socket) {
  const std::scoped_lock lock(mutex_);
  const auto closed = sockets_.extract(socket);
  if (closed && closed.mapped().served) --served_count_;
  on_close_.notify_all();
}

void HttpListener::serve(int socket) {
  ClientConnection connection(socket, tls_.get(), kPatience);
  while (true) {
    RequestHeadParser parser;
    if (!connection.read_head(parser)) return;
    if (parser.refusal()) {
      refuse(connection, parser.head(), *parser.refusal());
      return;
    }
    if (!answer(connection, parser.head())) return;
  }
}

void HttpListener::turn_away(int socket, const HttpRefusal& refusal,
                             std::chrono::steady_clock::time_point arrival) {
  const auto waited =
      std::chrono::duration_cast<std::chrono::microseconds>(std::chrono::steady_clock::now() - arrival);
  ClientConnection connection(socket, tls_.get(), std::max(kRefusalPatience - waited, kLeastRefusalPatience));
  RequestHeadParser parser;
  if (connection.read_head(parser)) refuse(connection, parser.head(), refusal);
}

// Returns whether another request may follow.
bool HttpListener::answer(ClientConnection& connection, RequestHead& head) {
  bool body_is_unread = false;
  NextPiece next_piece;
  transport::RawAnswer first_piece;
  const bool keep_open = library_.serve(connection, head, [&](const BodyReader& read_body, bool& open) {
    transport::RawAnswer answer = handler_(head, connection, read_body, open, next_piece);
    body_is_unread = !open;
    if (!answer.has_more) return answer;
    // The library writes only the head of such a reply.
    first_piece = {.body = std::exchange(answer.body, {}), .delivery = answer.delivery, .has_more = true};
    answer.delivery = {.delay = std::exchange(first_piece.delivery.delay, {})};
    if (first_piece.delivery.transport_fault == transport::Delivery::TransportFault::kReset)
      answer.delivery.transport_fault = first_piece.delivery.transport_fault;
    if (head.takes_chunks) answer.headers.emplace_back("Transfer-Encoding", "chunked");
    open = head.takes_chunks;
    return answer;
  });
  if (!connection.finish_reply()) return false;
  if (next_piece && !send_pieces(connection, head.takes_chunks, std::move(first_piece), next_piece))
    return false;
  if (body_is_unread) connection.linger();
  return keep_open;
}

// The connection is of no use afterwards, since the request's body has not been read.
void HttpListener::refuse(ClientConnection& connection, const RequestHead& head, const HttpRefusal& refusal) {
  library_.serve(connection, {.method = head.method}, [&](const BodyReader& /*read_body*/, bool& /*open*/) {
    return transport::http_error(refusal.status, refusal.message);
  });
  if (connection.finish_reply()) connection.linger();
}

}  // namespace oipcheck::mocks
