#pragma once

#include "conformance/checks/finding.h"

namespace oipcheck {

// Against the fixture's expectation. check_reply() holds it against the protocol.
Findings judge_reply(const Exchange& exchange, const Reply& reply);

}  // namespace oipcheck
