// What the probes of `generate` share. No server advertises those routes, so each probe first finds out
// whether they are there, and which body they take.
#pragma once

#include "conformance/probes/probes.h"

namespace oipcheck::conformance {

// A request that the model has answered on one of the routes.
struct Generating {
  InferRequest request;
  bool with_tensors = false;  // The server is MLServer's kind, and takes the body of an inference.
  transport::StreamReply first;
  bool stream_fails = false;  // `generate_stream` is there, but only `generate` has answered.

  bool has_a_stream() const { return sends_events(first.http_reply().asked.route->action); }
  // Returns nothing if JSON cannot hold the request.
  std::optional<GenerateRequest> on(Action action) const;
};

bool lacks_the_route(const transport::Reply& reply);

// Ends the probe if the server lacks the routes, or the model answers on neither. The reply is not checked.
Generating find_a_way_to_generate(ProbeContext& probe);

// Sends the request, and holds the reply against the rules. Having none at all ends the probe.
transport::StreamReply generate_and_check(ProbeContext& probe, const GenerateRequest& request);

Probe generate_probe(RuleId rule, std::string name, ProbeContext::Script script);

}  // namespace oipcheck::conformance
