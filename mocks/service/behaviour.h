#pragma once

// A behaviour is a fault or a quirk: a way in which the mock departs from what it plainly does. This header
// has its hooks, and the calls and answers that they see.

#include <functional>
#include <memory>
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
  std::string_view target;  // It is still percent-encoded, and has its query.
  Headers headers;
  std::optional<std::string> json_length;
  std::string body;
  Route route;  // The router fills it in.
};

struct RestAnswer {
  int status = 200;
  RestBody body;
  Headers headers;  // A Content-Type here replaces the body's own.
  transport::Delivery delivery;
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

// A trigger chooses among the calls of one kind, counted from 1.
struct Trigger {
  std::uint64_t first = 1;
  std::uint64_t last = UINT64_MAX;
  double chance = 1;
};

// What goes wrong among the responses to one request, on `generate_stream` or from a decoupled model on gRPC.
struct ResponseFault {
  enum class Kind : std::uint8_t { kStall, kError, kCut, kSplitCharacter, kSplitEvent, kHoldBack };

  Kind kind = Kind::kStall;
  std::size_t after = 0;  // The first three kinds strike once so many responses have gone.
  backends::Duration time{0};
};

// Each hook is optional and is called from any thread.
// A behaviour about the extensions' calls sees only those, each as a gRPC call and on REST then as
// itself. Any other sees the protocol's six calls, and a request on a stream as a ModelInfer.
struct Behaviour {
  std::string_view name;
  std::string_view description;

  // These two run around the engine. The response hook gets the request as it arrived.
  std::function<Status(InferRequest&, Wire)> request;
  std::function<void(Result<InferResponse>&, const InferRequest&, Wire)> response;
  // This one sees the response once its outputs have moved to shared memory.
  std::function<void(Result<InferResponse>&, const InferRequest&, Wire)> after_regions;

  // These run around the codecs.
  std::function<void(RestCall&)> before_rest;
  std::function<void(const RestCall&, RestAnswer&)> rest;
  std::function<void(GrpcCall&)> before_grpc;
  std::function<void(const GrpcCall&, Result<std::string>&)> grpc;
  std::function<void(std::string& error_message)> on_stream;
  // In the place of the two for REST, this sees each piece of a reply of `generate` or a stream of events.
  std::function<void(Action, transport::RawAnswer&)> generated;

  // These two concern a whole stream, so a trigger counts streams. The second wraps the side of its requests.
  std::function<void(Headers& metadata)> before_stream;
  std::function<std::shared_ptr<transport::RequestStream>(std::shared_ptr<transport::RequestStream>)>
      around_stream;

  // These three apply only to inference.
  transport::Delivery delivery;
  std::optional<WireStatus> refusal;
  std::optional<ResponseFault> response_fault;

  CallKind about = CallKind::kInference;
  std::optional<Trigger> trigger;  // With a trigger, the behaviour sees only the calls that it chooses.
};

using Behaviours = std::vector<Behaviour>;

}  // namespace oipcheck::mocks
