// Gets a model's answer to one request, whether it takes plain calls or answers only on a stream.
#pragma once

#include "conformance/probes/answer.h"
#include "conformance/probes/probe_context.h"

namespace oipcheck::conformance {

// An error on a stream has no status, so it cannot be told from a busy server's. Only one that comes so many
// times in a row counts.
inline constexpr int kTriesOnAStream = 12;

// The requests that a decoupled model may take, in the order to try them. Ends the probe for any other model.
std::vector<InferRequest> requests_to_decoupled(ProbeContext& probe);

// The request must be one that the model has taken, or one that is as valid. Its reply is held against the
// rules, and having none ends the probe.
Answer ask_model(ProbeContext& probe, const InferRequest& request, std::string owner = "");

// The same for a request that is only a guess, so that the manner of a refusal is not judged.
Answer try_model(ProbeContext& probe, const InferRequest& request);

// Sends a request whose answer is of no interest, and which may be invalid. Having no reply ends the probe.
void tell_model(ProbeContext& probe, const InferRequest& request);

// The answer to the request at that position of a stream. Its responses are held against the rules.
Answer answer_on_stream(ProbeContext& probe, const transport::StreamReply& stream, std::size_t position,
                        std::string owner);

// Ends the probe unless the reply is a success or an error of the server's.
void require_an_answer(ProbeContext& probe, const transport::Reply& reply, RuleId rule);

// The outputs that a request can name: those that the model has given, and those that its metadata lists.
std::vector<std::string> known_outputs(const ModelUnderTest& model, const Answer& answer);

}  // namespace oipcheck::conformance
