#include "mocks/rest/client_connection.h"

#include <poll.h>

namespace oipcheck {
namespace {

constexpr std::size_t kMaxHeadBytes = std::size_t{64} << 10;
// A reply up to this size goes out in one piece with its head.
constexpr std::size_t kMaxGatheredBytes = std::size_t{32} << 10;
constexpr std::size_t kSlowPieces = 10;

template <typename T>
void set_option(int socket, int name, const T& value) {
  setsockopt(socket, SOL_SOCKET, name, &value, sizeof value);
}

BIO* chain_for(int socket, SSL_CTX* tls) {
  BIO* const plain = BIO_new_socket(socket, BIO_NOCLOSE);
  BIO* const top = tls == nullptr || plain == nullptr ? plain : BIO_new_ssl(tls, 0);
  if (top != nullptr) return top == plain ? top : BIO_push(top, plain);
  BIO_free(plain);
  return nullptr;
}

}  // namespace

ClientConnection::ClientConnection(int socket, SSL_CTX* tls, std::chrono::seconds patience)
    : socket_(socket), io_(chain_for(socket, tls), BIO_free_all) {
  for (const int name : {SO_RCVTIMEO, SO_SNDTIMEO}) set_option(socket, name, timeval{patience.count(), 0});
}

bool ClientConnection::await_request() {
  head_bytes_left_ = kMaxHeadBytes;
  return io_ && (!unread_.empty() || fill());
}

bool ClientConnection::fill() {
  std::size_t count = 0;
  // What waits is a "100 Continue".
  if (!send(std::exchange(outbox_, {})) || BIO_read_ex(io_.get(), inbox_.data(), inbox_.size(), &count) != 1)
    return false;
  unread_ = {inbox_.data(), count};
  return true;
}

ssize_t ClientConnection::read(char* data, std::size_t size) {
  if (head_bytes_left_ == 0 || (unread_.empty() && !fill())) return -1;
  const std::size_t count = unread_.copy(data, std::min(size, head_bytes_left_.value_or(size)));
  unread_.remove_prefix(count);
  if (head_bytes_left_) *head_bytes_left_ -= count;
  return static_cast<ssize_t>(count);
}

ssize_t ClientConnection::write(const char* data, std::size_t size) {
  if (size <= kMaxGatheredBytes || delivery_ != Delivery()) {
    outbox_.append(data, size);
  } else if (!send(std::exchange(outbox_, {})) || !send({data, size})) {
    return -1;
  }
  return static_cast<ssize_t>(size);
}

bool ClientConnection::send(std::string_view bytes) {
  for (std::size_t count = 0; !bytes.empty(); bytes.remove_prefix(count)) {
    if (BIO_write_ex(io_.get(), bytes.data(), bytes.size(), &count) != 1) return false;
  }
  return true;
}

// False if the connection ends meanwhile.
bool ClientConnection::pause(Duration time) const {
  const auto seconds = std::chrono::floor<std::chrono::seconds>(time);
  const timespec timeout{seconds.count(), std::chrono::nanoseconds(time - seconds).count()};
  pollfd watched{socket_, POLLRDHUP};
  return time == Duration(0) || ppoll(&watched, 1, &timeout, nullptr) <= 0;
}

bool ClientConnection::finish_reply() {
  const bool sent = deliver(std::exchange(outbox_, {}));
  delivery_ = {};
  // A head that was never read to its end leaves no way to find the next request.
  return sent && !head_bytes_left_;
}

bool ClientConnection::deliver(std::string_view reply) {
  if (delivery_ == Delivery()) return send(reply);
  if (!pause(delivery_.delay)) return false;
  if (delivery_.mishap == Delivery::Mishap::kReset) {
    set_option(socket_, SO_LINGER, linger{1, 0});
    return false;
  }
  constexpr std::string_view kEndOfHead = "\r\n\r\n";
  const std::size_t head_size = std::min(reply.find(kEndOfHead) + kEndOfHead.size(), reply.size());
  std::string_view body = reply.substr(head_size);
  const bool cut_off = delivery_.mishap == Delivery::Mishap::kCutOff;
  if (cut_off) body = body.substr(0, body.size() / 2);
  bool open = send(reply.substr(0, head_size));
  for (std::size_t piece = 0; open && piece < kSlowPieces; ++piece) {
    const std::size_t start = body.size() * piece / kSlowPieces;
    open = pause(delivery_.spread / kSlowPieces) &&
           send(body.substr(start, body.size() * (piece + 1) / kSlowPieces - start));
  }
  return open && !cut_off;
}

}  // namespace oipcheck
