#pragma once

#include "conformance/checks/reply.h"

namespace oipcheck {

// The server under test, with no sockets in sight. Thread-safe.
class Peer {
 public:
  virtual ~Peer() = default;

  virtual bool offers(Wire wire) const = 0;
  virtual Reply send(const Request& request, Wire wire, JsonLayout layout) = 0;

  // On one ModelStreamInfer call. The requests have distinct ids.
  virtual StreamReply stream(std::span<const InferRequest> requests, Wire wire) = 0;

  // A health or metadata call.
  Reply ask(const Route& route, Wire wire) {
    return send(request_for(route, transport_of(wire)), wire, JsonLayout::kFlat);
  }
};

inline const std::vector kEveryForm{Wire::kRestJson, Wire::kRestBinary, Wire::kGrpcTyped, Wire::kGrpcRaw};
// For calls that carry no tensors.
inline const std::vector kEachTransport{Wire::kRestJson, Wire::kGrpcTyped};

}  // namespace oipcheck
