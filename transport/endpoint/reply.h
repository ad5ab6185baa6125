#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "transport/endpoint/request_summary.h"

namespace oipcheck::transport {

enum class Outcome : std::uint8_t {
  kSuccess,
  kRefusal,      // The server's own error.
  kOtherStatus,  // No judgement of the request: a redirect, a gateway that gave up, or a denial of access.
  // No usable reply came:
  kGarbled,
  kTooLarge,
  kTimeout,
  kDropped,
  kUnreachable,
  kCancelled,  // By the sender, or by a signal to oipcheck.
};

// A request as it went out, less the user's own headers.
struct Sent {
  std::string method;  // HTTP's or gRPC's.
  std::string url;     // Empty on gRPC.
  Headers headers;
  std::string body;
  std::size_t omitted_bytes = 0;  // From the end of a long body.

  void keep_body(std::span<const std::string_view> pieces);
};

// What came of a request.
struct Reply {
  Outcome outcome = Outcome::kSuccess;
  std::string message;  // The server's error text, or what happened in place of a reply.
  Code code = Code::kOk;
  int status = 0;  // HTTP's or gRPC's. An HTTP reply that began but did not end has one too.
  Headers headers;
  std::string body;
  Result<InferResponse> response = internal_error("no response");
  RequestSummary asked;
  Sent sent;
  bool streamed = false;       // One message of a stream, which has no status of its own.
  bool busy_for_good = false;  // The server stayed busy for as long as a patient sender tried.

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

// What came of a ModelStreamInfer call.
struct StreamReply {
  Reply end;
  std::vector<std::vector<Reply>> by_request;
  std::vector<Reply> strays;  // Messages with no request's id.
};

// "HTTP 400", "gRPC NOT_FOUND"
std::string status_text(int status, Transport transport);

// "HTTP 400: input 'B' is missing"
std::string describe(const Reply& reply);

// The reason for a skip: "the server refuses FP16 as rest-json, which it may (HTTP 400)"
std::string may_refuse(Wire wire, std::string_view what, const Reply& refusal);

// The reason for a skip: "the server turns the request away (HTTP 429)"
std::string turns_away(const Reply& reply);

// The text of a REST reply that is a JSON object with nothing but an error.
std::optional<std::string> lone_error_in(const Reply& reply);

// Whatever can be made out, on either transport.
ServerMetadata server_metadata_in(const Reply& reply);
ModelMetadata model_metadata_in(const Reply& reply);

// Whether a health call was answered with yes.
bool says_yes(const Reply& reply);

}  // namespace oipcheck::transport
