#pragma once

// The head of an HTTP/1.1 request is its request line and its headers. This header has the parser that reads
// it. cpp-httplib's parser will not do: it decodes or drops some values, and refuses a header of over 8 KiB.

#include <cstdint>

#include "backends/codecs/headers.h"

namespace oipcheck::mocks {

inline constexpr std::size_t kMaxTargetBytes = 1024;

struct RequestHead {
  std::string method;
  std::string target;  // It is still percent-encoded, and has its query.
  Headers headers;     // They are as they were sent, without the blanks around each value.

  // The rest is what the headers say about the body and the connection.
  std::uint64_t content_length = 0;
  bool chunked = false;
  bool expects_continue = false;
  bool keep_alive = false;
  bool takes_chunks = true;  // A client of HTTP/1.0 does not.

  bool operator==(const RequestHead&) const = default;
};

// Why a request is turned away before its body is read. The message never quotes a header's value.
struct HttpRefusal {
  int status = 400;
  std::string message;
};

HttpRefusal target_too_long();

// Parses one head, in whatever pieces it arrives (RFC 9112, sections 2 to 6). Use it from one thread.
class RequestHeadParser {
 public:
  // Returns how many of the bytes it has taken. It takes none beyond the end of the head.
  std::size_t feed(std::string_view bytes);

  // Whether the head is complete or refused.
  bool done() const { return complete_ || refusal_.has_value(); }
  const std::optional<HttpRefusal>& refusal() const { return refusal_; }
  RequestHead& head() { return head_; }

 private:
  bool in_request_line() const { return head_.method.empty(); }
  void refuse_as_too_long();
  Status take_line(std::string_view line);
  Status take_request_line(std::string_view line);
  Status take_header(std::string_view line);
  Status interpret_headers();

  RequestHead head_;
  std::string line_;
  std::size_t section_bytes_ = 0;  // It counts the request line, and then starts again for the headers.
  bool complete_ = false;
  std::optional<HttpRefusal> refusal_;
};

}  // namespace oipcheck::mocks
