#pragma once

// The listener is the REST port. It accepts connections, gives each a thread, and passes their requests to a
// handler. A connection that is past the limit, or for which no thread starts, gets a 503. The REST server
// owns it.

#include <map>

#include "mocks/rest/connection_threads.h"
#include "mocks/rest/http_library.h"

namespace oipcheck::mocks {

// Waits for the next piece of a reply, and returns nothing if the client leaves first.
using NextPiece = std::function<std::optional<transport::RawAnswer>()>;

class HttpListener {
 public:
  // It is called from each connection's thread, and may take what it needs from the head. Clearing
  // `keep_open` closes the connection after the answer. If that has more, the handler sets `next_piece`.
  using Handler = std::function<transport::RawAnswer(RequestHead& head, ClientConnection& connection,
                                                     const BodyReader& read_body, bool& keep_open,
                                                     NextPiece& next_piece)>;

  HttpListener(ListenOptions options, Handler handler);
  // A reply that is under way gets a moment to leave.
  ~HttpListener();

  // The port is being served when this returns.
  Status start();
  std::string address() const { return options_.address_with(listening_.port); }

 private:
  void accept_connections();
  void admit(Descriptor socket);
  void serve(int socket);
  void turn_away(int socket, const HttpRefusal& refusal, std::chrono::steady_clock::time_point arrival);
  bool answer(ClientConnection& connection, RequestHead& head);
  void refuse(ClientConnection& connection, const RequestHead& head, const HttpRefusal& refusal);
  // Wraps the work on a connection so that it closes the socket, however it ends.
  ConnectionThreads::Task closing_after(int socket, std::function<void()> work);
  void close_socket(int socket);

  struct OpenSocket {
    Descriptor descriptor;
    bool served = false;  // If not, it is being turned away.
  };

  const ListenOptions options_;
  const Handler handler_;
  HttpLibrary library_;
  TlsContext tls_;
  HttpLibrary::BoundSocket listening_;

  std::mutex mutex_;
  std::condition_variable on_close_;
  std::map<int, OpenSocket> sockets_;
  std::size_t served_count_ = 0;
  bool stopping_ = false;

  // These come last, since their threads use all of the above.
  ConnectionThreads serving_;
  ConnectionThreads refusing_;
  std::thread acceptor_;
};

}  // namespace oipcheck::mocks
