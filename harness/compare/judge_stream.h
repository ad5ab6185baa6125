#pragma once

// These hold the responses to one request on a stream, taken together, against what its case expects.

#include "conformance/checks/finding.h"
#include "fixtures/format/joined_text.h"

namespace oipcheck::harness {

// Leaves out errors, what cannot be read, and a response that only marks the end.
fixtures::ResponseList responses_with_outputs(std::span<const transport::Reply> replies);

// The datatypes of a flat reply are only guessed, and one server writes 0 where another writes 0.0.
void read_numbers_as_expected(const fixtures::ExpectedReply& expected, transport::Reply& reply);

conformance::Findings judge_count(const fixtures::Exchange& exchange, std::size_t count);
conformance::Findings judge_text(const fixtures::Exchange& exchange, std::string_view text);
conformance::Findings judge_pace(const fixtures::Exchange& exchange,
                                 std::span<const transport::Reply> replies);

}  // namespace oipcheck::harness
