// What a model has answered to one request, in the one form in which the probes compare answers. It is the
// same for a plain call and for the responses on a stream.
#pragma once

#include <memory>
#include <span>

#include "transport/endpoint/reply.h"

namespace oipcheck::conformance {

struct Answer {
  std::string owner;  // Names the request for people, as in "caller-3".
  std::shared_ptr<const transport::Reply> reply;
  std::vector<Tensor> outputs;
  bool is_inconclusive = false;  // The server may have been too busy for it, so it shows nothing.

  bool is_usable() const { return reply->succeeded() && reply->response.ok(); }
};

using Answers = std::vector<Answer>;

// An output that a probe has added, such as the number of responses, has its name in brackets.
inline bool is_added_by_a_probe(std::string_view output) { return output.starts_with('('); }

Answer answer_in(std::string owner, transport::Reply reply);

// Joins the responses to one request of a stream. Each output gets the elements of all responses in turn, and
// a further output holds their number. `end` is how the stream ended.
Answer answer_in(std::string owner, std::span<const transport::Reply> responses, const transport::Reply& end);

}  // namespace oipcheck::conformance
