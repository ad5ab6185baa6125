#pragma once

#include <condition_variable>
#include <set>
#include <thread>

#include "mocks/rest/client_connection.h"

namespace oipcheck {

// cpp-httplib's server, with our own connections and none of its routing.
class HttpListener final : private httplib::Server {
 public:
  // Reads the request's body; false if that is cut off or `take` has returned false.
  using BodyReader = std::function<bool(const httplib::ContentReceiver& take)>;
  // The call has no body yet. Clearing `keep_open` closes the connection after the answer.
  using Handler = std::function<RestAnswer(RestCall call, const BodyReader& read_body, bool& keep_open)>;

  HttpListener(ListenOptions options, Handler handler);
  ~HttpListener() override;

  // Serves on return.
  Status start();
  std::string address() const { return options_.address_with(port_); }

 private:
  void add_handlers();
  bool process_and_close_socket(socket_t socket) override;
  void serve(int socket, bool one_too_many);

  ListenOptions options_;
  Handler handler_;
  TlsContext tls_;
  int port_ = 0;
  std::mutex mutex_;
  std::condition_variable on_last_socket_;
  std::set<int> sockets_;
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace oipcheck
