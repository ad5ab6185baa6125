#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "backends/codecs/rest_codec.h"
#include "mocks/engine/engine_slot.h"

namespace oipcheck {

struct RestCall {
  std::string_view method;
  std::string_view target;  // Still percent-encoded, with any query.
  std::optional<std::string> json_length;
  std::string body;
};

struct RestAnswer {
  int status = 200;
  RestBody body;
  std::string_view allowed_method;  // With status 405.
};

RestAnswer rest_error(int status, std::string_view message);

// The protocol's routes, with no sockets. Waits for the model.
RestAnswer route_rest_call(const EngineSlot& engine, RestCall call);

}  // namespace oipcheck
