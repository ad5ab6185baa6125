#pragma once

#include "conformance/probes/peer.h"
#include "harness/targets/remote_endpoint.h"

namespace oipcheck {

// A server as the probes see it, on the chosen wire forms.
class RemotePeer final : public Peer {
 public:
  RemotePeer(Endpoints endpoints, std::vector<Wire> wires)
      : endpoints_(std::move(endpoints)), wires_(std::move(wires)) {}

  bool reaches(Wire wire) const { return endpoints_.contains(transport_of(wire)); }
  bool offers(Wire wire) const override {
    return reaches(wire) && (wires_.empty() || std::ranges::count(wires_, wire) > 0);
  }

  Reply send(const Request& request, Wire wire, Sending sending) override {
    return endpoints_.at(transport_of(wire)).send(request, {.wire = wire, .make_way = true}, sending);
  }

  StreamReply stream(std::span<const InferRequest> requests, Wire wire, Sending sending) override {
    return endpoints_.at(Transport::kGrpc).stream(requests, wire, sending);
  }

  // A broken liveness route is for a probe to report.
  Status check_alive(Wire wire) {
    return endpoints_.at(transport_of(wire)).check_alive(Action::kServerMetadata);
  }

 private:
  Endpoints endpoints_;
  std::vector<Wire> wires_;
};

}  // namespace oipcheck
