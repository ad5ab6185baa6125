#pragma once

// This is what the REST server takes from cpp-httplib: it binds the port, decodes a body's chunks and
// compression, and writes the reply. No other file of the mock includes the library, so the differences
// between its versions end here. The listener owns one, and calls serve() from all its connections' threads.

#include "backends/system/descriptor.h"
#include "mocks/rest/client_connection.h"

namespace oipcheck::mocks {

// It passes the request's body to `take`, piece by piece. It returns false if the body is cut off, or if
// `take` has returned false.
using BodyReader = std::function<bool(const std::function<bool(const char* data, std::size_t size)>& take)>;

class HttpLibrary {
 public:
  // Clearing `keep_open` closes the connection after the answer.
  using Responder = std::function<transport::RawAnswer(const BodyReader& read_body, bool& keep_open)>;

  struct BoundSocket {
    Descriptor socket;
    int port = 0;
  };

  // Replies tell the client that an idle connection is closed after `patience`.
  explicit HttpLibrary(std::chrono::seconds patience);
  ~HttpLibrary();

  Result<BoundSocket> listen(const ListenOptions& options);

  // Writes the answer to a request whose head has been read. Returns whether another request may follow.
  bool serve(ClientConnection& connection, const RequestHead& head, const Responder& respond);

 private:
  class Implementation;
  std::unique_ptr<Implementation> library_;
};

}  // namespace oipcheck::mocks
