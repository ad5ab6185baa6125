#pragma once

// A reply is what came of a request that oipcheck sent: the server's answer, or what happened in its place.
// It is the same type for every wire form.

#include <chrono>
#include <cstdint>
#include <span>
#include <string>

#include "transport/endpoint/request_summary.h"

namespace oipcheck::transport {

enum class Outcome : std::uint8_t {
  kSuccess,
  kRefusal,      // The server gave an error of its own.
  kOtherStatus,  // The request was not judged: it was redirected or denied access, or a gateway gave up.
  // In the rest, no usable reply came.
  kGarbled,
  kTooLarge,
  kTimeout,
  kDropped,
  kUnreachable,
  kCancelled,  // The sender cancelled the request, or oipcheck got a signal.
};

// This is a request as it went out, less the user's own headers.
struct Sent {
  std::string method;  // This is HTTP's or gRPC's method.
  std::string url;     // It is empty on gRPC.
  Headers headers;
  std::string body;
  std::size_t omitted_bytes = 0;  // So much is missing from the end of a long body.

  void keep_body(std::span<const std::string_view> pieces);
};

struct Reply {
  Outcome outcome = Outcome::kSuccess;
  std::string message;  // This is the server's error text, or what happened in place of a reply.
  Code code = Code::kOk;
  int status = 0;  // This is HTTP's or gRPC's. An HTTP reply that began but did not end has one too.
  Headers headers;
  std::string body;
  Result<InferResponse> response = internal_error("no response");
  RequestSummary asked;
  Sent sent;
  bool streamed = false;       // It is one message of a stream, and has no status of its own.
  bool busy_for_good = false;  // The server stayed busy for as long as a patient sender tried.
  bool joined = false;         // It stands for all the replies to a data set, and has no bytes of its own.
  std::chrono::microseconds arrival{0};  // On a stream, it came so long after the start.

  // Such a response only marks the end of a stream, or is a sign of life.
  bool is_empty_response() const { return succeeded() && response.ok() && response->outputs.empty(); }
  bool succeeded() const { return outcome == Outcome::kSuccess; }
  bool refused() const { return outcome == Outcome::kRefusal; }
  bool answered() const { return outcome <= Outcome::kOtherStatus; }
  bool on_rest() const { return asked.transport == Transport::kRest; }
  bool has_status(int http, int grpc) const { return answered() && status == (on_rest() ? http : grpc); }
  bool denies_access() const { return has_status(401, 16) || has_status(403, 7) || has_status(407, 16); }
  // The server cannot take the request now. In reply to a health call, 503 only means "no", though no server
  // that is dead says when to come back.
  bool busy() const {
    const bool told_to_wait =
        asked.route && asked.route->action == Action::kLive && find_header(headers, "Retry-After");
    const bool health = asked.route && is_health(asked.route->action) && !told_to_wait;
    return has_status(429, 8) || (has_status(503, 14) && !health);
  }
  bool too_large_to_take() const { return on_rest() && has_status(413, 0); }
  // The server has not looked into the request, so the reply says nothing of how it treats it.
  bool turned_away() const { return denies_access() || busy() || too_large_to_take(); }
};

// This is what came of a ModelStreamInfer call, or of a call of `generate`.
struct StreamReply {
  Reply end;
  std::vector<std::vector<Reply>> by_request;
  std::vector<Reply> strays;  // These messages have no request's id.
  bool was_left = false;      // The sender had as many messages as it wanted, and cancelled the rest.

  Status framing;  // It fails if a body of events had something that a client would lose.

  // On REST, this is the reply as a whole. If it had no events, it counts as the request's one response.
  const Reply& http_reply() const {
    const std::vector<Reply>& responses = by_request.front();
    return !responses.empty() && !responses.front().streamed ? responses.front() : end;
  }
};

// Returns a text such as "HTTP 400" or "gRPC NOT_FOUND".
std::string status_text(int status, Transport transport);

// Returns a text such as "HTTP 400: input 'B' is missing".
std::string describe(const Reply& reply);

// Words a skip, as in "the server refuses FP16 as rest-json, which it may (HTTP 400)".
std::string may_refuse(Wire wire, std::string_view what, const Reply& refusal);

// Words a skip, as in "the server turns the request away (HTTP 429)".
std::string turns_away(const Reply& reply);

// Returns the text of a REST reply that is a JSON object with nothing but an error.
std::optional<std::string> lone_error_in(const Reply& reply);

// These return whatever can be made out, on either transport.
ServerMetadata server_metadata_in(const Reply& reply);
ModelMetadata model_metadata_in(const Reply& reply);

// Whether a health call was answered with yes.
bool says_yes(const Reply& reply);

}  // namespace oipcheck::transport
