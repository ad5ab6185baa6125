#pragma once

#include <functional>
#include <memory>
#include <string>

#include "transport/clients/client.h"
#include "transport/clients/url.h"

namespace oipcheck::transport {

// A request with the header `Transfer-Encoding: chunked` goes out in chunks of this size.
inline constexpr std::size_t kChunkBytes = 4000;

struct HttpRequest {
  std::string_view method;
  std::string url;
  const Headers& headers;
  std::vector<std::string_view> body;  // In pieces.
  bool decompress = false;
  // If set, this is called once the whole body has gone and a 200 has begun to arrive. The body may then be
  // freed.
  std::function<void()> release_body;
};

// One kept-alive HTTP/1.1 connection, opened on demand. It adds only Host, Content-Length and the user's
// headers to a request, and follows no redirect. Use from one thread at a time.
class HttpConnection {
 public:
  explicit HttpConnection(ConnectionOptions options = {}, std::optional<Login> login = {});

  // Any HTTP reply is a success here; the caller judges its status.
  Reply exchange(const HttpRequest& request, const SendOptions& options);

 private:
  void set_credentials();
  bool may_have_been_closed() const;

  ConnectionOptions options_;
  std::optional<Login> login_;
  // The connection belongs to the second. With that, unlike curl_easy_perform(), a wait can be cut short.
  std::unique_ptr<void, void (*)(void*)> handle_;
  std::unique_ptr<void, void (*)(void*)> transfers_;
  int successes_in_a_row_ = 0;  // On the present socket.
  std::chrono::steady_clock::time_point last_used_;
};

}  // namespace oipcheck::transport
