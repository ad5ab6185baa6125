#pragma once

#include <optional>
#include <string>
#include <vector>

#include "fixtures/format/case.h"
#include "transport/endpoint/reply.h"

namespace oipcheck::conformance {

// An exchange, cut down to what a report shows.
struct Evidence {
  std::vector<std::string> request;  // Printable lines.
  std::vector<std::string> reply;
  std::optional<transport::Sent> http;  // To repeat it with; nothing on gRPC.
  bool body_left_out = false;           // Of `http`, as too long for a command line.
};

// As a saved failure keeps it. A direct reply takes the form of gRPC.
fixtures::SeenReply seen_of(const transport::Reply& reply);

// Nothing for a request that crossed no wire.
std::optional<Evidence> evidence_of(const transport::Reply& reply);

}  // namespace oipcheck::conformance
