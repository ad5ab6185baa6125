#pragma once

// An endpoint is anything that answers requests: a REST or gRPC server, or the mock's service in this
// process. Whatever changes a request on its way, sends it again or answers it from a record wraps another
// endpoint. The mock's servers can serve any endpoint.

#include <chrono>
#include <functional>
#include <future>
#include <stop_token>

#include "transport/endpoint/raw_call.h"
#include "transport/endpoint/reply.h"

namespace oipcheck::transport {

inline const std::vector kEveryForm{Wire::kRestJson, Wire::kRestBinary, Wire::kGrpcTyped, Wire::kGrpcRaw};
// These forms are enough for calls that carry no tensors.
inline const std::vector kEachTransport{Wire::kRestJson, Wire::kGrpcTyped};

// How long a sender goes on trying while the server is busy.
enum class Patience : std::uint8_t {
  kNone,
  kIfTold,  // It tries again only as the server's Retry-After asks.
  kBrief,   // It tries for about a second, or as Retry-After asks.
  kLong,    // It tries for long enough to tell whether the refusal lasts.
};

struct SendOptions {
  Wire wire = Wire::kDirect;
  JsonLayout json_layout = JsonLayout::kFlat;
  Patience patience = Patience::kBrief;
  // This limits one whole exchange. The endpoint of a target shortens it to the user's limit.
  std::chrono::milliseconds timeout = std::chrono::hours(24);
  bool follows_redirects = true;  // It never follows one to another scheme, host or port.
  // A fixture's raw step pins the bytes of its reply as they come, unless it asks for compression.
  bool pins_raw_bytes = false;
  // Some servers attend to one connection at a time, and an idle one would keep the others waiting.
  bool closes_if_others_busy = false;
  bool survives_interruption = false;
  // A stream's sender closes its side once the stream has been silent for this long. By default it does so
  // right after its last request.
  std::chrono::milliseconds linger{0};
  std::stop_token cancellation;
  std::function<bool()> is_abandoned;  // If set, it is asked now and then whether to give up.
  // If set, it gets each piece of the body of an HTTP 200 as it comes, with that reply's headers.
  std::function<void(const Headers&, std::string_view piece)> on_piece;

  // Whether the sender no longer wants a reply.
  bool is_cancelled() const;

  // Returns the same options, with a timeout of at most `limit`.
  SendOptions within(std::chrono::milliseconds limit) const {
    SendOptions limited = *this;
    limited.timeout = std::min(timeout, limit);
    return limited;
  }
};

// These are the replies of a request that was given up.
Reply timed_out(const SendOptions& options, bool began = false);
Reply cancelled();

// It gets each message of a stream as it comes, with the position of the request that has its id.
using OnMessage = std::function<void(std::optional<std::size_t> request, Reply message)>;

// Any number of threads may call an endpoint at once. send() and stream() are for oipcheck's own requests:
// they encode them, wait, and decode the replies. start_call() and start_stream() are for a server, which has
// a client's bytes to pass on and no thread to spare.
class Endpoint {
 public:
  virtual ~Endpoint() = default;

  // Whether send() takes requests of that form.
  virtual bool offers(Wire wire) const = 0;

  // The form must be offered, and a raw request must belong to its transport. Throws if the form cannot carry
  // the request, which the caller is to rule out.
  virtual Reply send(const Request& request, const SendOptions& options) = 0;

  // Sends the requests, which have distinct ids, on one ModelStreamInfer call. Returns how that ended.
  virtual Reply stream(std::span<const InferRequest> requests, const SendOptions& options,
                       const OnMessage& on_message) = 0;

  // Starts a call that has one request, and does not wait for a model or another server unless the call has
  // `client_has_left`. `on_answer` is
  // called until an answer lacks `has_more`, or perhaps never if the call is cancelled. The endpoint must
  // outlive the call.
  virtual void start_call(RawCall call, OnAnswer on_answer) = 0;

  // Starts a ModelStreamInfer call in the same way. `on_answer` gets each message as it comes, and then an
  // error or an answer that is the end. The caller is to ignore any answer after that.
  virtual std::shared_ptr<RequestStream> start_stream(RawCall call, OnAnswer on_answer) = 0;
};

// A wrapper passes everything on to another endpoint, which must outlive it, and overrides what it changes.
// One that overrides only send() and stream() leaves raw calls as they are.
class EndpointWrapper : public Endpoint {
 public:
  explicit EndpointWrapper(Endpoint& inner) : inner_(inner) {}

  bool offers(Wire wire) const override { return inner_.offers(wire); }
  Reply send(const Request& request, const SendOptions& options) override {
    return inner_.send(request, options);
  }
  Reply stream(std::span<const InferRequest> requests, const SendOptions& options,
               const OnMessage& on_message) override {
    return inner_.stream(requests, options, on_message);
  }
  void start_call(RawCall call, OnAnswer on_answer) override {
    inner_.start_call(std::move(call), std::move(on_answer));
  }
  std::shared_ptr<RequestStream> start_stream(RawCall call, OnAnswer on_answer) override {
    return inner_.start_stream(std::move(call), std::move(on_answer));
  }

 private:
  Endpoint& inner_;
};

// This stands for a request on its way. Destroying it before the reply has come cancels the request.
class [[nodiscard]] PendingReply {
 public:
  PendingReply(std::stop_source cancellation, std::future<Reply> reply)
      : cancellation_(std::move(cancellation)), reply_(std::move(reply)) {}
  PendingReply(PendingReply&&) noexcept = default;
  ~PendingReply() { cancel(); }

  void cancel() { cancellation_.request_stop(); }
  // Waits for the reply. Call it only once.
  Reply get() { return reply_.get(); }

 private:
  std::stop_source cancellation_;
  std::future<Reply> reply_;
};

// Calls send() on another thread, and then `on_end` there. The endpoint and the request must outlive the
// result.
PendingReply start(
    Endpoint& endpoint, const Request& request, SendOptions options, std::function<void()> on_end = [] {});

// Makes a health or metadata call.
Reply ask(Endpoint& endpoint, const Route& route, const SendOptions& options);

}  // namespace oipcheck::transport
