#pragma once

#include "conformance/checks/finding.h"

namespace oipcheck::harness {

// Against the fixture's expectation. check_reply() holds it against the protocol.
conformance::Findings judge_reply(const fixtures::Exchange& exchange, const transport::Reply& reply);

}  // namespace oipcheck::harness
