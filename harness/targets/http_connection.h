#pragma once

#include <memory>
#include <string>

#include "harness/targets/client.h"

namespace oipcheck {

struct HttpRequest {
  std::string_view method;
  std::string url;
  const Headers& headers;
  std::string_view body;
  bool decompress = false;
};

// One kept-alive HTTP/1.1 connection, opened on demand. It adds only Host and Content-Length to a
// request, and follows no redirect. Use from one thread at a time.
class HttpConnection {
 public:
  HttpConnection();

  // Any HTTP reply is a success here; the caller judges its status.
  Reply exchange(const HttpRequest& request, const SendOptions& options);

 private:
  std::unique_ptr<void, void (*)(void*)> handle_;
};

// With a scheme and without a trailing slash.
Result<std::string> normalize_base_url(const std::string& url);

std::string escape_path_segment(std::string_view text);

}  // namespace oipcheck
