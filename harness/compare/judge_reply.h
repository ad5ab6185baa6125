#pragma once

#include "harness/compare/finding.h"
#include "harness/targets/reply.h"

namespace oipcheck {

Findings judge_reply(const Exchange& exchange, const Reply& reply, Transport transport);

// "HTTP 400: input 'B' is missing"
std::string describe(const Reply& reply, Transport transport);

}  // namespace oipcheck
