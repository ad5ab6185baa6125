#pragma once

#include <map>

#include "transport/endpoint/endpoint.h"

namespace oipcheck::conformance {

// What one case or probe has opened on a server and not closed: sequences, which hold slots, and regions of
// shared memory. Use it from one thread.
class Leftovers {
 public:
  // Call it with each request as it was sent, and its first reply.
  void note(const Request& request, const transport::Reply& reply);

  bool empty() const { return sequences_.empty() && regions_.empty(); }

  // Ends the sequences and unregisters the regions. It stops at the first request that gets no answer.
  void give_back(transport::Endpoint& endpoint, Wire wire);

 private:
  struct OpenSequence {
    InferRequest request;  // One that the model has taken, if there is any, to be sent again as the end.
    bool streamed = false;
  };

  void note_sequence(InferRequest request, const transport::Reply& reply);
  void note_region(const Request& request, const transport::Reply& reply);

  std::map<std::pair<std::string, Parameter>, OpenSequence> sequences_;  // By model and id.
  std::vector<Route> regions_;                                           // The calls that unregister them.
};

}  // namespace oipcheck::conformance
