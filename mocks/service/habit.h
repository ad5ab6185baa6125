#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "backends/codecs/calls.h"
#include "backends/codecs/headers.h"
#include "backends/codecs/rest_codec.h"
#include "fixtures/format/wire.h"

namespace oipcheck {

struct RestCall {
  std::string_view method;
  std::string_view target;  // Still percent-encoded, with any query.
  std::optional<std::string> json_length;
  bool has_content_type = false;
  std::string body;
  Route route;  // Filled in by the router.
};

struct RestAnswer {
  int status = 200;
  RestBody body;
  Headers headers;  // A Content-Type here replaces the body's own.
};

struct GrpcCall {
  Action action = Action::kLive;
  std::string message;
};

// A way in which the mock departs from its plain behaviour. Each hook is optional, is called from any thread,
// and sees only the protocol's six calls.
struct Habit {
  std::string_view name;
  std::string_view description;

  // Around the engine. The response hook gets the request as it arrived.
  std::function<Status(InferRequest&, Wire)> request;
  std::function<void(Result<InferResponse>&, const InferRequest&, Wire)> response;

  // Around the codecs.
  std::function<void(RestCall&)> before_rest;
  std::function<void(const RestCall&, RestAnswer&)> rest;
  std::function<void(GrpcCall&)> before_grpc;
  std::function<void(const GrpcCall&, Result<std::string>&)> grpc;
};

using Habits = std::vector<Habit>;

}  // namespace oipcheck
