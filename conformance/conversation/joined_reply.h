#pragma once

// The replies to a data set, put together as if one request had had all its rows.

#include "transport/endpoint/reply.h"

namespace oipcheck::conformance {

// Adds the outputs of a successful reply to those of the earlier ones, along the first axis. An output whose
// other sizes change becomes a flat list. It fails, and changes nothing, unless the names and datatypes are
// the same.
Status join_reply(const transport::Reply& part, std::optional<transport::Reply>& joined);

}  // namespace oipcheck::conformance
