#include "mocks/routes/replay.h"

#include "mocks/routes/grpc_methods.h"
#include "mocks/routes/own_routes.h"

namespace oipcheck::mocks {
namespace {

std::string route_named(Action action, const std::string& model) {
  return fmt::format("{} {}", name_of(action), model);
}

transport::RawAnswer replayed(const fixtures::SeenReply& seen, Transport transport) {
  using SeenFault = fixtures::SeenReply::TransportFault;
  transport::RawAnswer answer{seen.status, seen.body};
  if (transport == Transport::kRest) {
    answer.status = std::max(seen.status, 200);
    answer.headers = seen.headers;
  }
  if (seen.transport_fault == SeenFault::kCut) {
    answer.has_more = true;
    return answer;
  }
  if (seen.transport_fault != SeenFault::kNone)
    answer.delivery.transport_fault = transport::Delivery::TransportFault::kReset;
  if (seen.transport_fault == SeenFault::kTimeout) answer.delivery.delay = std::chrono::hours(1);
  return answer;
}

}  // namespace

// It answers the requests that have been recorded, and passes the others on.
class Replay::Stream final : public transport::RequestStream {
 public:
  Stream(Replay& replay, std::shared_ptr<transport::RequestStream> inner, transport::OnAnswer on_answer)
      : replay_(replay), inner_(std::move(inner)), on_answer_(std::move(on_answer)) {}

  void write(std::string message) override {
    const Replies* replies = replay_.find(grpc_key(Action::kStreamInfer, message));
    if (replies == nullptr) {
      inner_->write(std::move(message));
      return;
    }
    for (const fixtures::SeenReply& seen : *replies) on_answer_(replayed(seen, Transport::kGrpc));
  }

 private:
  Replay& replay_;
  const std::shared_ptr<transport::RequestStream> inner_;
  const transport::OnAnswer on_answer_;
};

bool has_seen_replies(const fixtures::Case& scenario) {
  for (const fixtures::Step& step : scenario.steps) {
    for (const fixtures::Exchange& exchange : step.exchanges) {
      if (!exchange.seen.empty()) return true;
    }
  }
  return false;
}

Replay::Replay(transport::Endpoint& inner, std::span<const fixtures::Case> cases)
    : transport::EndpointWrapper(inner) {
  for (const fixtures::Case& scenario : cases) {
    for (const fixtures::Step& step : scenario.steps) {
      for (const fixtures::Exchange& exchange : step.exchanges) {
        if (!exchange.seen.empty())
          entries_.push_back({key_of(exchange, scenario.wires.front(), step.streamed), exchange.seen});
      }
    }
  }
}

void Replay::start_call(transport::RawCall call, transport::OnAnswer on_answer) {
  if (const Replies* replies = find(call)) {
    on_answer(replayed(replies->front(), call.transport));
    if (replies->front().transport_fault == fixtures::SeenReply::TransportFault::kCut &&
        call.transport == Transport::kRest)
      on_answer({.delivery = {.transport_fault = transport::Delivery::TransportFault::kCutOff}});
  } else {
    transport::EndpointWrapper::start_call(std::move(call), std::move(on_answer));
  }
}

std::shared_ptr<transport::RequestStream> Replay::start_stream(transport::RawCall call,
                                                               transport::OnAnswer on_answer) {
  auto inner = transport::EndpointWrapper::start_stream(std::move(call), on_answer);
  if (entries_.empty()) return inner;
  return std::make_shared<Stream>(*this, std::move(inner), std::move(on_answer));
}

Replay::Key Replay::rest_key(std::string_view path, const Headers& headers, std::string_view body) {
  std::string route(path);
  if (const std::optional<Route> known = find_route(path)) route = route_named(known->action, known->model);
  if (const Result<RestParts> parts = split_rest_body(body, find_header(headers, kJsonLengthHeader));
      parts.ok()) {
    if (Result<RestRequest> decoded = decode_rest_request(*parts); decoded.ok())
      return {Transport::kRest, route, std::move(decoded->request.inputs), decoded->request.id};
  }
  return {Transport::kRest, route, {}, std::string(body)};
}

Replay::Key Replay::grpc_key(Action action, std::string_view message) {
  const Result<ModelReference> model = decode_grpc_model_reference(message);
  const std::string route = route_named(action, model.ok() ? model->name : "");
  if (Result<GrpcRequest> decoded = decode_grpc_request(message); decoded.ok())
    return {Transport::kGrpc, route, std::move(decoded->request.inputs), decoded->request.id};
  return {Transport::kGrpc, route, {}, std::string(message)};
}

Replay::Key Replay::key_of(const fixtures::Exchange& exchange, Wire wire, bool streamed) {
  if (const auto* grpc = std::get_if<RawGrpc>(&exchange.request))
    return grpc_key(find_grpc_action(grpc->method).value_or(Action::kInfer), grpc->body);
  if (const auto* rest = std::get_if<RawRest>(&exchange.request))
    return rest_key(rest->path_with_model(), rest->headers, rest->body);
  if (const auto* generate = std::get_if<GenerateRequest>(&exchange.request))
    return rest_key(path_of(generate->route()), {}, generate->body);
  const auto& request = std::get<InferRequest>(exchange.request);
  const Transport transport = wire == Wire::kDirect ? Transport::kGrpc : transport_of(wire);
  const Action action = streamed ? Action::kStreamInfer : Action::kInfer;
  return {transport, route_named(action, request.model), request.inputs, request.id};
}

const Replay::Replies* Replay::find(const transport::RawCall& call) {
  // Making a key decodes the request, which a mock with nothing to replay must not pay for.
  if (entries_.empty() || call.path.starts_with(kOwnRoutes)) return nullptr;
  if (call.transport == Transport::kRest) return find(rest_key(call.path, call.headers, call.body));
  const std::optional<Action> action = grpc_action_at(call.path);
  if (!action) return nullptr;
  return find(grpc_key(*action, call.body));
}

const Replay::Replies* Replay::find(const Key& key) {
  const std::scoped_lock lock(mutex_);
  Entry* last = nullptr;
  Entry* same = nullptr;
  for (Entry& entry : entries_) {
    if (entry.key.transport != key.transport || entry.key.route != key.route) continue;
    last = &entry;
    const bool matches = entry.key.inputs == key.inputs && entry.key.id == key.id;
    if (matches && (same == nullptr || entry.turn < same->turn)) same = &entry;
  }
  if (last == nullptr) return nullptr;
  if (same == nullptr) return &last->replies;
  same->turn = ++turns_;
  return &same->replies;
}

}  // namespace oipcheck::mocks
