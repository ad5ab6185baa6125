#pragma once

#include "conformance/checks/reply.h"

namespace oipcheck {

// How long a sender goes on trying while the server is busy.
enum class Patience : std::uint8_t {
  kNone,
  kIfTold,  // Only as the server's Retry-After asks.
  kBrief,   // For about a second, or as Retry-After asks.
  kLong,    // For long enough to tell whether the refusal lasts.
};

// How one request is sent.
struct Sending {
  JsonLayout layout = JsonLayout::kFlat;
  Patience patience = Patience::kBrief;
  bool cleans_up = false;  // It gets only a short time, but goes out even after an interruption.
};

// The server under test, with no sockets in sight. Thread-safe.
class Peer {
 public:
  virtual ~Peer() = default;

  virtual bool offers(Wire wire) const = 0;
  virtual Reply send(const Request& request, Wire wire, Sending sending) = 0;
  // On one ModelStreamInfer call. The requests have distinct ids.
  virtual StreamReply stream(std::span<const InferRequest> requests, Wire wire, Sending sending) = 0;

  // A health or metadata call.
  Reply ask(const Route& route, Wire wire, Patience patience = Patience::kBrief) {
    return send(request_for(route, transport_of(wire)), wire, {.patience = patience});
  }
};

inline const std::vector kEveryForm{Wire::kRestJson, Wire::kRestBinary, Wire::kGrpcTyped, Wire::kGrpcRaw};
// For calls that carry no tensors.
inline const std::vector kEachTransport{Wire::kRestJson, Wire::kGrpcTyped};

}  // namespace oipcheck
