// Faults that break no rule of the protocol, but that a client must live with.
#include "backends/codecs/grpc_status.h"
#include "backends/tensor/text.h"
#include "fixtures/format/reader.h"
#include "mocks/behaviours/behaviours.h"
#include "mocks/behaviours/hooks.h"

namespace oipcheck::mocks {
namespace {

using namespace std::chrono_literals;

// gRPC's own mapping to HTTP. The first for an HTTP status is the one that stands for it.
constexpr auto kStatusPairs = std::to_array<WireStatus>({{400, 3},
                                                         {400, 9},
                                                         {400, 11},
                                                         {401, 16},
                                                         {403, 7},
                                                         {404, 5},
                                                         {409, 10},
                                                         {409, 6},
                                                         {429, 8},
                                                         {499, 1},
                                                         {500, 13},
                                                         {500, 2},
                                                         {500, 15},
                                                         {501, 12},
                                                         {503, 14},
                                                         {504, 4},
                                                         {408, 4},
                                                         {413, 8},
                                                         {502, 14}});

Result<WireStatus> parse_status(std::string_view text) {
  constexpr int kUnknown = 2;
  const auto http = parse_number<int>(text);
  for (const WireStatus& pair : kStatusPairs) {
    if (http == pair.http || to_lower(text) == to_lower(kGrpcStatusNames.at(pair.grpc))) return pair;
  }
  if (http >= 400 && http <= 599) return WireStatus{*http, kUnknown};
  return invalid_argument("expected an HTTP status from 400 to 599, or a gRPC one such as UNAVAILABLE");
}

// It takes a count, a time, or both with a colon between them.
Status set_count_and_time(ResponseFault& fault, std::string_view value) {
  using Kind = ResponseFault::Kind;
  if (fault.kind == Kind::kSplitCharacter || fault.kind == Kind::kSplitEvent || fault.kind == Kind::kHoldBack)
    return invalid_argument("it takes no value");
  const std::string_view first = value.substr(0, value.find(':'));
  if (const std::optional<std::size_t> count = parse_number<std::size_t>(first); count && fault.after > 0) {
    fault.after = *count;
    if (first == value) return {};
    value.remove_prefix(first.size() + 1);
  }
  if (fault.kind != Kind::kStall) return invalid_argument("expected a number of responses");
  OIP_ASSIGN(fault.time, fixtures::parse_duration(value));
  return {};
}

}  // namespace

Behaviours client_faults() {
  using Kind = ResponseFault::Kind;
  return {
      {.name = "delay",
       .description = "An inference reply is late: by 1s, or as in delay=200ms.",
       .delivery = {.delay = 1s}},
      {.name = "slow-body",
       .description = "Its body takes 1s, or as in slow-body=200ms. On gRPC each message is that late.",
       .delivery = {.spread = 1s}},
      {.name = "cut-off",
       .description = "Half of its body comes, and the connection closes. On gRPC the message is cut short, "
                      "and a stream "
                      "ends as UNAVAILABLE.",
       .delivery = {.transport_fault = transport::Delivery::TransportFault::kCutOff}},
      {.name = "reset",
       .description =
           "The request runs, but its connection is reset in place of a reply. On gRPC its stream is.",
       .delivery = {.transport_fault = transport::Delivery::TransportFault::kReset}},
      {.name = "status",
       .description = "The request does not run, and gets 503, or as in status=429 or status=NOT_FOUND.",
       .refusal = *parse_status("503")},
      {.name = "not-ready",
       .description = "The server and its models say that they are not ready.",
       .rest =
           [](const RestCall& call, RestAnswer& answer) {
             if (asks_readiness(call.route.action)) answer = rest_error(503, "not ready");
           },
       .grpc =
           [](const GrpcCall& call, Result<std::string>& reply) {
             if (asks_readiness(call.action)) reply = encode_grpc_flag(false);
           },
       .about = CallKind::kReadiness},
      {.name = "late-first",
       .description = "A stream begins, but its first response is late: by 1s, or as in late-first=200ms.",
       .response_fault = ResponseFault{Kind::kStall, 0, 1s}},
      {.name = "stall",
       .description =
           "A stream stalls after one response for 1s, or as in stall=3, stall=200ms or stall=3:200ms.",
       .response_fault = ResponseFault{Kind::kStall, 1, 1s}},
      {.name = "error-after",
       .description = "An error ends a request's responses after one, or as in error-after=3.",
       .response_fault = ResponseFault{Kind::kError, 1}},
      {.name = "cut-after",
       .description = "A stream's connection is lost after one response, or as in cut-after=3.",
       .response_fault = ResponseFault{Kind::kCut, 1}},
      {.name = "split-event",
       .description = "Each server-sent event comes in two chunks, 5 ms apart. The cut lies inside a "
                      "character if it can.",
       .response_fault = ResponseFault{Kind::kSplitEvent}},
      {.name = "split-character",
       .description =
           "A text with a character of several bytes comes in two responses, which split that character.",
       .response_fault = ResponseFault{Kind::kSplitCharacter}},
  };
}

Status set_value(Behaviour& fault, std::string_view value) {
  if (fault.response_fault) return set_count_and_time(*fault.response_fault, value);
  if (fault.refusal) {
    OIP_ASSIGN(fault.refusal, parse_status(value));
    return {};
  }
  backends::Duration& time =
      fault.delivery.delay > backends::Duration(0) ? fault.delivery.delay : fault.delivery.spread;
  if (time == backends::Duration(0)) return invalid_argument("it takes no value");
  OIP_ASSIGN(time, fixtures::parse_duration(value));
  return {};
}

}  // namespace oipcheck::mocks
