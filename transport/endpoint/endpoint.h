#pragma once

// The one interface to anything that answers requests: a REST or gRPC server, or the engine in this process.
// What changes a request on its way, or sends it again, wraps another endpoint.

#include <chrono>
#include <functional>
#include <future>
#include <stop_token>

#include "transport/endpoint/reply.h"

namespace oipcheck::transport {

inline const std::vector kEveryForm{Wire::kRestJson, Wire::kRestBinary, Wire::kGrpcTyped, Wire::kGrpcRaw};
// For calls that carry no tensors.
inline const std::vector kEachTransport{Wire::kRestJson, Wire::kGrpcTyped};

// How long a sender goes on trying while the server is busy.
enum class Patience : std::uint8_t {
  kNone,
  kIfTold,  // Only as the server's Retry-After asks.
  kBrief,   // For about a second, or as Retry-After asks.
  kLong,    // For long enough to tell whether the refusal lasts.
};

struct SendOptions {
  Wire wire = Wire::kDirect;
  JsonLayout json_layout = JsonLayout::kFlat;
  Patience patience = Patience::kBrief;
  // For one whole exchange. The endpoint of a target shortens it to the user's limit.
  std::chrono::milliseconds timeout = std::chrono::hours(24);
  bool follows_redirects = true;  // Never to another scheme, host or port.
  // A fixture's raw step pins the bytes of its reply as they come, unless it asks for compression.
  bool pins_raw_bytes = false;
  // Some servers attend to one connection at a time, and an idle one would keep the others waiting.
  bool closes_if_others_busy = false;
  bool survives_interruption = false;
  std::stop_token cancellation;

  // Whether the sender no longer wants a reply.
  bool is_cancelled() const;

  // The same, with a timeout of at most so long.
  SendOptions within(std::chrono::milliseconds limit) const {
    SendOptions limited = *this;
    limited.timeout = std::min(timeout, limit);
    return limited;
  }
};

// Gets each message of a stream as it comes, with the position of the request that has its id.
using OnMessage = std::function<void(std::optional<std::size_t> request, Reply message)>;

// Any number of threads may call one at once. A call returns when it has ended or been cancelled; start()
// makes one without waiting.
class Endpoint {
 public:
  virtual ~Endpoint() = default;

  virtual bool offers(Wire wire) const = 0;

  // The form must be offered, and a raw request must belong to its transport. Throws if the form cannot carry
  // the request, which the caller is to rule out.
  virtual Reply send(const Request& request, const SendOptions& options) = 0;

  // Sends the requests, which have distinct ids, on one ModelStreamInfer call. Returns how that ended.
  virtual Reply stream(std::span<const InferRequest> requests, const SendOptions& options,
                       const OnMessage& on_message) = 0;
};

// Passes everything on to another endpoint, which must outlive it. A wrapper overrides what it changes.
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

 private:
  Endpoint& inner_;
};

// A request on its way. If it is destroyed first, the request is cancelled.
class [[nodiscard]] PendingReply {
 public:
  PendingReply(std::stop_source cancellation, std::future<Reply> reply)
      : cancellation_(std::move(cancellation)), reply_(std::move(reply)) {}
  PendingReply(PendingReply&&) noexcept = default;
  ~PendingReply() { cancel(); }

  void cancel() { cancellation_.request_stop(); }
  // Waits. Call it once.
  Reply get() { return reply_.get(); }

 private:
  std::stop_source cancellation_;
  std::future<Reply> reply_;
};

// The endpoint and the request must outlive the result. `on_end` is called from another thread once the reply
// is there.
PendingReply start(
    Endpoint& endpoint, const Request& request, SendOptions options, std::function<void()> on_end = [] {});

// A whole stream, with each message under its request.
StreamReply collect_stream(Endpoint& endpoint, std::span<const InferRequest> requests,
                           const SendOptions& options);

// A health or metadata call.
Reply ask(Endpoint& endpoint, const Route& route, const SendOptions& options);

}  // namespace oipcheck::transport
