#pragma once

// On REST, the settings of traces and logs are one flat object. These functions turn it into the gRPC request
// of its call, and the gRPC reply back.

#include "backends/codecs/calls.h"
#include "backends/tensor/status.h"

namespace oipcheck {

// An empty body changes nothing.
Result<std::string> settings_request_from_rest(const Route& route, std::string_view body);
std::string settings_reply_to_rest(Action action, const std::string& message);

}  // namespace oipcheck
