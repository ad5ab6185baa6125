#pragma once

#include "conformance/probes/lent_region.h"
#include "harness/targets/client.h"

namespace oipcheck {

// Sends `request`, the exchange's own or a renamed one, through shared memory if the exchange says so.
inline SharedReply send_exchange(const Sender& send, Wire wire, const Exchange& exchange,
                                 const Request& request) {
  if (!exchange.shared_memory) return {send(request)};
  auto reply = send_through_shared_memory(send, transport_of(wire), std::get<InferRequest>(request),
                                          *exchange.shared_memory);
  if (!reply.ok()) throw std::runtime_error(reply.status().message());
  return *std::move(reply);
}

// A step that expects a redirect wants to see it.
inline SendOptions options_for(const Exchange& exchange, Wire wire) {
  const bool expects_redirect = exchange.expect.any_alternative(
      [](const ExpectedReply& one) { return one.status >= 300 && one.status < 400; });
  return {.wire = wire,
          .json_layout = exchange.json_layout,
          .follows_redirects = !expects_redirect,
          .pins_raw_bytes = true};
}

}  // namespace oipcheck
