#pragma once

// A raw call is a REST or gRPC call as a server receives it: bytes in and bytes out, with no codec between.
// These are the types with which a server hands such a call to an endpoint, and gets its answers back.

#include <chrono>
#include <functional>
#include <stop_token>

#include "backends/codecs/headers.h"
#include "backends/codecs/wire.h"

namespace oipcheck::transport {

using Task = std::function<void()>;

struct RawCall {
  Transport transport = Transport::kRest;
  std::string method;  // This is HTTP's method. It is empty on gRPC.
  // On REST it is still percent-encoded, and has its query. On gRPC it is "/package.Service/Method".
  std::string path;
  Headers headers;   // On gRPC these are the metadata.
  std::string body;  // It is no longer chunked or compressed. A stream has none.
  // This asks for a stop once the client no longer wants an answer.
  std::stop_token cancellation;
  // An endpoint passes costly work here, such as encoding a reply, so that it need not hold up a model's
  // thread. A caller with an idle thread runs the work on that, and may drop it once the call is cancelled.
  std::function<void(Task)> offload = [](const Task& task) { task(); };
  // If this is set, the caller's thread has nothing else to do. An endpoint may then keep it until the answer
  // is there, which spares two changes of thread, and must ask this now and then in the place of
  // `cancellation`.
  std::function<bool()> client_has_left;
};

// How a server is to deliver an answer, if not at once and whole.
struct Delivery {
  enum class TransportFault : std::uint8_t { kNone, kCutOff, kReset };

  std::chrono::microseconds delay{0};   // This is the time before the first byte.
  std::chrono::microseconds spread{0};  // This is the time from the first byte to the last.
  TransportFault transport_fault = TransportFault::kNone;

  bool operator==(const Delivery&) const = default;
};

// The reply to a raw call, or one message of a stream.
struct RawAnswer {
  int status = 0;    // This is HTTP's or gRPC's. A gRPC error ends its call.
  std::string body;  // For a gRPC error, this is its text.
  Headers headers;   // On gRPC they become the trailers, and count only in the answer that ends the call.
  Delivery delivery;
  bool is_end = false;  // If set, the answer carries no message and only ends a gRPC call.
  // On REST, further answers follow, of which only the body and the delivery count. Each is sent at once, as
  // a chunk. The `spread` of such an answer is a pause before its body.
  bool has_more = false;
};

// It may be called from any thread, even before the function that was given it has returned.
using OnAnswer = std::function<void(RawAnswer)>;

// The requests' side of an open stream. Use it from one thread at a time, and release it once the client has
// no more to send.
class RequestStream {
 public:
  virtual ~RequestStream() = default;

  // Passes on one serialized request, and does not wait for its answer.
  virtual void write(std::string message) = 0;
};

// Returns an HTTP error with the protocol's JSON body.
RawAnswer http_error(int status, std::string_view message);

// Whether gRPC can send this header as metadata. The library aborts the program on one that it cannot send.
bool is_legal_metadata(std::string_view name, std::string_view value);

}  // namespace oipcheck::transport
