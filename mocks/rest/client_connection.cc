#include "mocks/rest/client_connection.h"

#include <poll.h>
#include <sys/socket.h>

namespace oipcheck::mocks {
namespace {

constexpr std::string_view kStartOfEveryReply = "HTTP/1.1 ";
constexpr std::chrono::microseconds kMaxLinger = std::chrono::seconds(1);
// A reply up to this size goes out in one piece with its head.
constexpr std::size_t kMaxGatheredBytes = std::size_t{32} << 10;
constexpr std::size_t kSlowPieces = 10;

template <typename T>
void set_option(int socket, int name, const T& value) {
  setsockopt(socket, SOL_SOCKET, name, &value, sizeof value);
}

BIO* chain_for(int socket, SSL_CTX* tls) {
  BIO* const plain = BIO_new_socket(socket, BIO_NOCLOSE);
  if (tls == nullptr || plain == nullptr) return plain;
  if (BIO* const secure = BIO_new_ssl(tls, 0)) return BIO_push(secure, plain);
  BIO_free(plain);
  return nullptr;
}

}  // namespace

ClientConnection::ClientConnection(int socket, SSL_CTX* tls, std::chrono::microseconds patience)
    : socket_(socket),
      has_tls_(tls != nullptr),
      patience_(patience),
      io_(chain_for(socket, tls), BIO_free_all) {
  const auto seconds = std::chrono::floor<std::chrono::seconds>(patience);
  const timeval timeout{seconds.count(), (patience - seconds).count()};
  for (const int name : {SO_RCVTIMEO, SO_SNDTIMEO}) set_option(socket, name, timeout);
}

bool ClientConnection::read_head(RequestHeadParser& parser) {
  while (!parser.done()) {
    if (unread_.empty() && !fill()) return false;
    unread_.remove_prefix(parser.feed(unread_));
  }
  return true;
}

std::size_t ClientConnection::read(char* data, std::size_t size) {
  if (unread_.empty() && !fill()) return 0;
  const std::size_t count = unread_.copy(data, size);
  unread_.remove_prefix(count);
  return count;
}

bool ClientConnection::fill() {
  // The client may be waiting for a "100 Continue" that is in the outbox.
  if (!io_ || !send(std::exchange(outbox_, {}))) return false;
  std::size_t count = 0;
  if (BIO_read_ex(io_.get(), inbox_.data(), inbox_.size(), &count) != 1) return false;
  unread_ = {inbox_.data(), count};
  return true;
}

// A client that has closed its socket looks like one that has only finished sending, as `nc -N` does, until
// it is sent something. So it is sent the bytes that every reply starts with, and a closed socket resets.
bool ClientConnection::client_has_left() {
  if (!await(POLLRDHUP, std::chrono::microseconds(0))) return false;
  if (sending_ == Sending::kBarePieces) return true;
  if (sending_ == Sending::kChunks) {
    // In the middle of a reply, a leading zero in the size of the next chunk does the same.
    if (!send(std::exchange(outbox_, {}))) return true;
    if (!std::exchange(has_padded_the_size_, true) && !send("0")) return true;
  } else if (bytes_sent_ahead_ == 0) {
    if (!send(std::exchange(outbox_, {})) || !send(kStartOfEveryReply)) return true;
    bytes_sent_ahead_ = kStartOfEveryReply.size();
  }
  return await(POLLHUP, std::chrono::microseconds(0));
}

bool ClientConnection::write(std::string_view bytes) {
  if (bytes.size() <= kMaxGatheredBytes || delivery_ != transport::Delivery()) {
    outbox_ += bytes;
    return true;
  }
  return send(std::exchange(outbox_, {})) && send(bytes);
}

bool ClientConnection::send(std::string_view bytes) {
  const std::size_t already_sent = std::min(bytes_sent_ahead_, bytes.size());
  bytes_sent_ahead_ -= already_sent;
  bytes.remove_prefix(already_sent);
  while (!bytes.empty()) {
    std::size_t count = 0;
    if (BIO_write_ex(io_.get(), bytes.data(), bytes.size(), &count) != 1) return false;
    bytes.remove_prefix(count);
  }
  return true;
}

// Whether one of these events of poll(), or an error, comes within the time.
bool ClientConnection::await(int events, std::chrono::microseconds time) const {
  const auto seconds = std::chrono::floor<std::chrono::seconds>(time);
  const timespec timeout{seconds.count(), std::chrono::nanoseconds(time - seconds).count()};
  pollfd watched{socket_, static_cast<short>(events)};
  return ppoll(&watched, 1, &timeout, nullptr) > 0;
}

// Returns false if the connection ends meanwhile.
bool ClientConnection::pause(std::chrono::microseconds time) const {
  return time == std::chrono::microseconds(0) || !await(POLLRDHUP, time);
}

bool ClientConnection::finish_reply() {
  const bool sent = deliver(std::exchange(outbox_, {}));
  delivery_ = {};
  return sent;
}

bool ClientConnection::send_piece(std::string_view bytes, const transport::Delivery& delivery) {
  using TransportFault = transport::Delivery::TransportFault;
  if (!send(std::exchange(outbox_, {})) || !pause(delivery.spread)) return false;
  if (delivery.transport_fault == TransportFault::kReset) {
    set_option(socket_, SO_LINGER, ::linger{1, 0});
    return false;
  }
  const bool cut_off = delivery.transport_fault == TransportFault::kCutOff;
  if (cut_off) bytes = bytes.substr(0, bytes.size() / 2);
  return send(framed(bytes)) && !cut_off;
}

bool ClientConnection::send_piece_without_waiting(std::string& bytes) {
  if (has_tls_) return false;
  outbox_ += framed(std::exchange(bytes, {}));
  const ssize_t count = ::send(socket_, outbox_.data(), outbox_.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
  outbox_.erase(0, std::max<ssize_t>(count, 0));
  return outbox_.empty();
}

std::string ClientConnection::framed(std::string_view piece) {
  // An empty chunk would end the body.
  if (piece.empty() || sending_ != Sending::kChunks) return std::string(piece);
  has_padded_the_size_ = false;
  return fmt::format("{:x}\r\n{}\r\n", piece.size(), piece);
}

bool ClientConnection::end_pieces() {
  has_padded_the_size_ = false;
  return std::exchange(sending_, Sending::kWholeReplies) == Sending::kBarePieces || send("0\r\n\r\n");
}

void ClientConnection::linger() {
  shutdown(socket_, SHUT_WR);
  const auto end = std::chrono::steady_clock::now() + std::min(patience_, kMaxLinger);
  while (true) {
    const auto left =
        std::chrono::duration_cast<std::chrono::microseconds>(end - std::chrono::steady_clock::now());
    if (left <= std::chrono::microseconds(0) || !await(POLLIN, left)) return;
    if (recv(socket_, inbox_.data(), inbox_.size(), 0) <= 0) return;
  }
}

bool ClientConnection::deliver(std::string_view reply) {
  if (delivery_ == transport::Delivery()) return send(reply);
  if (!pause(delivery_.delay)) return false;
  if (delivery_.transport_fault == transport::Delivery::TransportFault::kReset) {
    set_option(socket_, SO_LINGER, ::linger{1, 0});
    return false;
  }
  constexpr std::string_view kEndOfHead = "\r\n\r\n";
  const std::size_t head_size = std::min(reply.find(kEndOfHead) + kEndOfHead.size(), reply.size());
  std::string_view body = reply.substr(head_size);
  const bool cut_off = delivery_.transport_fault == transport::Delivery::TransportFault::kCutOff;
  if (cut_off) body = body.substr(0, body.size() / 2);
  bool open = send(reply.substr(0, head_size));
  for (std::size_t piece = 0; open && piece < kSlowPieces; ++piece) {
    const std::size_t start = body.size() * piece / kSlowPieces;
    open = pause(delivery_.spread / kSlowPieces) &&
           send(body.substr(start, body.size() * (piece + 1) / kSlowPieces - start));
  }
  return open && !cut_off;
}

}  // namespace oipcheck::mocks
