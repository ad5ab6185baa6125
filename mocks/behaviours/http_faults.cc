// Faults in how a server reads HTTP, below the protocol's own messages.
#include "mocks/behaviours/behaviours.h"
#include "mocks/behaviours/hooks.h"

namespace oipcheck::mocks {
namespace {

void cut_body(RestCall& call, std::size_t bytes) { call.body.resize(std::min(call.body.size(), bytes)); }

// Each connection has a thread of its own, on which its answers are made.
void spoil_the_next(const RestCall& call, RestAnswer& answer) {
  thread_local bool has_unread_body = false;
  if (std::exchange(has_unread_body, false)) {
    answer = rest_error(400, "malformed request line");
  } else if (answer.status == 404 && !call.body.empty()) {
    has_unread_body = true;
  }
}

}  // namespace

Behaviours http_faults() {
  return {
      {.name = "http.compression",
       .description = "The length of the JSON is lost when a request is decompressed.",
       .before_rest =
           [](RestCall& call) {
             if (find_header(call.headers, "Content-Encoding")) call.json_length.reset();
           }},
      {.name = "http.chunked",
       .description = "Only the first 4 KiB of a chunked body are read.",
       .before_rest =
           [](RestCall& call) {
             if (find_header(call.headers, "Transfer-Encoding")) cut_body(call, std::size_t{4} << 10);
           }},
      {.name = "http.header-case",
       .description = "Inference-Header-Content-Length counts only in that very spelling.",
       .before_rest =
           [](RestCall& call) {
             if (std::ranges::count(call.headers, kJsonLengthHeader, &Headers::value_type::first) == 0)
               call.json_length.reset();
           }},
      {.name = "http.long-body",
       .description = "Only the first 64 KiB of a body are read.",
       .before_rest = [](RestCall& call) { cut_body(call, std::size_t{64} << 10); }},
      {.name = "http.keep-alive",
       .description = "After a request with a body has got 404, the next on its connection gets 400.",
       .rest = spoil_the_next},
  };
}

}  // namespace oipcheck::mocks
