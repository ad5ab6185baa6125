#include "mocks/service/replay.h"

#include "backends/codecs/grpc_codec.h"

namespace oipcheck::mocks {
namespace {

std::string route_named(Action action, const std::string& model) {
  return fmt::format("{} {}", grpc_method_of(action), model);
}

}  // namespace

Replay::Replay(std::span<const fixtures::Case> cases) {
  for (const fixtures::Case& scenario : cases) {
    for (const fixtures::Step& step : scenario.steps) {
      for (const fixtures::Exchange& exchange : step.exchanges) {
        if (!exchange.seen.empty())
          entries_.push_back({key_of(exchange, scenario.wires.front(), step.streamed), exchange.seen});
      }
    }
  }
}

Replay::Key Replay::key_of(const RestCall& call) {
  const std::optional<Route> route = find_route(call.target);
  const Result<RestParts> parts = split_rest_body(call.body, find_header(call.headers, kJsonLengthHeader));
  Result<RestRequest> decoded = parts.ok() ? decode_rest_request(*parts) : parts.status();
  return {Transport::kRest, route ? route_named(route->action, route->model) : std::string(call.target),
          decoded.ok() ? std::move(decoded->request.inputs) : std::vector<Tensor>(),
          decoded.ok() ? decoded->request.id : call.body};
}

Replay::Key Replay::key_of(Action action, std::string_view message) {
  const Result<ModelReference> model = decode_grpc_model_reference(message);
  Result<GrpcRequest> decoded = decode_grpc_request(message);
  return {Transport::kGrpc, route_named(action, model.ok() ? model->name : ""),
          decoded.ok() ? std::move(decoded->request.inputs) : std::vector<Tensor>(),
          decoded.ok() ? decoded->request.id : std::string(message)};
}

Replay::Key Replay::key_of(const fixtures::Exchange& exchange, Wire wire, bool streamed) {
  if (const auto* grpc = std::get_if<RawGrpc>(&exchange.request))
    return key_of(find_grpc_action(grpc->method).value_or(Action::kInfer), grpc->body);
  if (const auto* rest = std::get_if<RawRest>(&exchange.request)) {
    const std::string path = rest->path_with_model();
    return key_of({.target = path, .headers = rest->headers, .body = rest->body});
  }
  const auto& request = std::get<InferRequest>(exchange.request);
  return {wire == Wire::kDirect ? Transport::kGrpc : transport_of(wire),
          route_named(streamed ? Action::kStreamInfer : Action::kInfer, request.model), request.inputs,
          request.id};
}

const std::vector<fixtures::SeenReply>* Replay::answer(const RestCall& call) {
  return empty() ? nullptr : find(key_of(call));
}

const std::vector<fixtures::SeenReply>* Replay::answer(Action action, std::string_view message) {
  return empty() ? nullptr : find(key_of(action, message));
}

const std::vector<fixtures::SeenReply>* Replay::find(const Key& key) {
  const std::scoped_lock lock(mutex_);
  Entry* last = nullptr;
  Entry* same = nullptr;
  for (Entry& entry : entries_) {
    if (entry.key.transport != key.transport || entry.key.route != key.route) continue;
    last = &entry;
    if (entry.key.inputs == key.inputs && entry.key.id == key.id &&
        (same == nullptr || entry.turn < same->turn))
      same = &entry;
  }
  if (same == nullptr) return last == nullptr ? nullptr : &last->replies;
  same->turn = ++turns_;
  return &same->replies;
}

Delivery delivery_of(const fixtures::SeenReply& seen) {
  if (seen.transport_fault == fixtures::SeenReply::TransportFault::kNone) return {};
  return {.delay = seen.transport_fault == fixtures::SeenReply::TransportFault::kTimeout
                       ? std::chrono::hours(1)
                       : backends::Duration(0),
          .transport_fault = Delivery::TransportFault::kReset};
}

}  // namespace oipcheck::mocks
