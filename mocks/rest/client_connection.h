#pragma once

// A connection is one REST client's socket, with TLS or without. It buffers both ways, notices that the
// client has left, and delivers a reply late or broken on request. Use it from one thread. The caller closes
// the socket.

#include <array>

#include "mocks/rest/request_head.h"
#include "mocks/rest/tls_context.h"
#include "transport/endpoint/raw_call.h"

namespace oipcheck::mocks {

class ClientConnection {
 public:
  // A read or a write fails once it has waited for `patience`.
  ClientConnection(int socket, SSL_CTX* tls, std::chrono::microseconds patience);

  // Feeds the parser until it is done. Returns false if the client leaves or falls silent before that.
  bool read_head(RequestHeadParser& parser);
  // Returns how many bytes it has read, which is zero only if no more will come.
  std::size_t read(char* data, std::size_t size);

  // Call it only between the end of a request and the first write() of its reply, or between two pieces.
  bool client_has_left();

  // Call it before the reply is written.
  void deliver_with(const transport::Delivery& delivery) { delivery_ = delivery; }
  // These two return false if the connection is of no further use.
  bool write(std::string_view bytes);
  bool finish_reply();

  // These send a body piece by piece, after finish_reply() has sent its head. Without chunks, only the end of
  // the connection marks that of the body.
  void begin_pieces(bool as_chunks) { sending_ = as_chunks ? Sending::kChunks : Sending::kBarePieces; }
  bool send_piece(std::string_view bytes, const transport::Delivery& delivery);
  bool end_pieces();
  // Returns whether all has gone. Otherwise what it leaves of the bytes is for the next send_piece(). Another
  // thread may call it while the connection's own waits.
  bool send_piece_without_waiting(std::string& bytes);

  // Drops what the client still sends, for a moment. To close a socket with unread bytes resets the
  // connection, and the client may then never see the reply.
  void linger();

 private:
  enum class Sending : std::uint8_t { kWholeReplies, kChunks, kBarePieces };

  bool fill();
  std::string framed(std::string_view piece);
  bool send(std::string_view bytes);
  bool await(int events, std::chrono::microseconds time) const;
  bool pause(std::chrono::microseconds time) const;
  bool deliver(std::string_view reply);

  int socket_;
  bool has_tls_;
  std::chrono::microseconds patience_;
  std::unique_ptr<BIO, decltype(&BIO_free_all)> io_;
  std::array<char, std::size_t{16} << 10> inbox_{};
  std::string_view unread_;
  std::string outbox_;
  std::size_t bytes_sent_ahead_ = 0;  // So much of the next reply has gone out in client_has_left().
  transport::Delivery delivery_;
  Sending sending_ = Sending::kWholeReplies;
  bool has_padded_the_size_ = false;  // A zero has gone out ahead of the next chunk's size.
};

}  // namespace oipcheck::mocks
