#pragma once

#include <httplib.h>

#include "mocks/rest/tls_context.h"
#include "mocks/service/habit.h"

namespace oipcheck {

// One client's socket, as cpp-httplib reads and writes it. The library's own cannot stay open cheaply while
// idle, be stopped, bound a request's head or misbehave. The caller closes the socket.
class ClientConnection final : public httplib::Stream {
 public:
  ClientConnection(int socket, SSL_CTX* tls, std::chrono::seconds patience);

  // False once the client has left, or has been silent for too long.
  bool await_request();
  void end_of_head() { head_bytes_left_.reset(); }

  // Call it before the reply is written.
  void deliver_with(const Delivery& delivery) { delivery_ = delivery; }
  // False if the connection is of no further use.
  bool finish_reply();

  bool is_readable() const override { return true; }
  bool is_writable() const override { return true; }
  ssize_t read(char* data, std::size_t size) override;
  ssize_t write(const char* data, std::size_t size) override;
  void get_remote_ip_and_port(std::string& /*ip*/, int& /*port*/) const override {}
  void get_local_ip_and_port(std::string& /*ip*/, int& /*port*/) const override {}
  socket_t socket() const override { return socket_; }

 private:
  bool fill();
  bool send(std::string_view bytes);
  bool pause(Duration time) const;
  bool deliver(std::string_view reply);

  int socket_;
  std::unique_ptr<BIO, decltype(&BIO_free_all)> io_;
  std::array<char, std::size_t{16} << 10> inbox_{};
  std::string_view unread_;
  std::optional<std::size_t> head_bytes_left_;
  std::string outbox_;
  Delivery delivery_;
};

}  // namespace oipcheck
