#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "backends/codecs/calls.h"
#include "backends/codecs/headers.h"
#include "backends/codecs/rest_codec.h"
#include "backends/codecs/wire.h"
#include "backends/models/model_spec.h"
#include "transport/endpoint/raw_call.h"

namespace oipcheck::mocks {

using transport::Delivery;

struct WireStatus {
  int http = 200;
  int grpc = 0;
};

struct RestCall {
  std::string_view method;
  std::string_view target;  // Still percent-encoded, with any query.
  Headers headers;
  std::optional<std::string> json_length;
  std::string body;
  Route route;  // Filled in by the router.
};

struct RestAnswer {
  int status = 200;
  RestBody body;
  Headers headers;  // A Content-Type here replaces the body's own.
  Delivery delivery;
  bool names_its_encoding = true;
};

struct GrpcCall {
  Action action = Action::kLive;
  std::string message;
};

enum class CallKind : std::uint8_t { kInference, kHealth, kReadiness, kMetadata, kExtension };

inline bool asks_readiness(Action action) {
  return action == Action::kReady || action == Action::kModelReady;
}

// Chooses among the calls of one kind, counted from 1.
struct Trigger {
  std::uint64_t first = 1;
  std::uint64_t last = UINT64_MAX;
  double chance = 1;
};

// A way in which the mock departs from its plain behaviour. Each hook is optional and is called from any
// thread. A behaviour about the extensions' calls sees only those, each as a gRPC call and on REST then as
// itself. Any other sees the protocol's six calls, and a request on a stream as a ModelInfer.
struct Behaviour {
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
  std::function<void(std::string& error_message)> on_stream;

  // For inference.
  Delivery delivery;
  std::optional<WireStatus> refusal;

  CallKind about = CallKind::kInference;
  std::optional<Trigger> trigger;  // With one, it sees only the calls that this chooses.
};

using Behaviours = std::vector<Behaviour>;

}  // namespace oipcheck::mocks
