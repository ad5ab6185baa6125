#pragma once

// Holds a reply against what its case expects. check_reply() holds it against the protocol.

#include "conformance/checks/finding.h"

namespace oipcheck::harness {

// What is reported of a reply that meets none of the alternatives of an `any_of`.
enum class Alternatives : std::uint8_t {
  kEach,     // Each is listed by its number, since the fixture's author has written them.
  kNearest,  // Only the nearest is, since oipcheck has made them and the reader has never seen them.
};

conformance::Findings judge_reply(const fixtures::Exchange& exchange, const transport::Reply& reply,
                                  Alternatives alternatives = Alternatives::kEach);

conformance::Findings judge_time(const fixtures::Exchange& exchange, backends::Duration took);

// This is the detail of a dropped connection if the last try to send the request found no server.
inline constexpr std::string_view kNeverArrived = "never arrived";

// Describes a reply that is no success, with the symptom of its outcome.
conformance::Finding finding_of_failure(fixtures::Position at, const transport::Reply& reply);

// Describes the responses to a request on a stream, of which there are too few or too many.
conformance::Finding finding_of_miscount(fixtures::Position at, std::size_t expected_count,
                                         std::span<const transport::Reply> replies);

}  // namespace oipcheck::harness
