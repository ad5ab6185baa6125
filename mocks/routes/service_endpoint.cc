#include "mocks/routes/service_endpoint.h"

#include "backends/codecs/rest_metadata.h"
#include "mocks/routes/grpc_methods.h"
#include "mocks/routes/infer_stream.h"
#include "mocks/routes/own_routes.h"
#include "mocks/routes/rest_routes.h"
#include "mocks/service/extension_calls.h"
#include "transport/endpoint/interruption.h"

namespace oipcheck::mocks {
namespace {

transport::Reply refusal_for(const Status& error) {
  return {transport::Outcome::kRefusal, error.message(), error.code()};
}

transport::Reply infer_directly(Service& service, const InferRequest& request,
                                const transport::SendOptions& options) {
  auto [done, answer] = awaited_callback();
  ServiceCall(service, Action::kInfer, options.cancellation).infer(request, {}, std::move(done));
  const auto deadline = std::chrono::steady_clock::now() + options.timeout;
  const auto poll_interval = std::min(options.timeout, transport::kInterruptionPoll);
  while (answer.wait_for(poll_interval) != std::future_status::ready) {
    if (options.is_cancelled()) return transport::cancelled();
    if (std::chrono::steady_clock::now() >= deadline) return transport::timed_out(options);
  }
  Result<InferResponse> response = answer.get();
  if (response.ok()) return {.response = std::move(response)};
  if (options.is_cancelled()) return transport::cancelled();
  return refusal_for(response.status());
}

transport::Reply send_directly(Service& service, const Request& request,
                               const transport::SendOptions& options) {
  if (options.is_cancelled()) return transport::cancelled();
  if (const auto* inference = std::get_if<InferRequest>(&request))
    return infer_directly(service, *inference, options);

  // An extension's call, such as the one that registers shared memory, comes as its gRPC message.
  const auto& raw = std::get<RawGrpc>(request);
  const Action action = find_grpc_action(raw.method).value();
  Result<std::string> reply = call_extension(ServiceCall(service, action), {action, raw.body});
  if (!reply.ok()) return refusal_for(reply.status());
  return {.body = *std::move(reply)};
}

std::string model_named_in(Action action, std::string_view message) {
  const Result<ModelReference> fields = decode_grpc_model_reference(message);
  if (!fields.ok() || is_about_settings(action)) return "";
  // These two have the repository's name in the first field, and the model's in the second.
  return action == Action::kLoad || action == Action::kUnload ? fields->version : fields->name;
}

std::optional<Route> route_called(const transport::RawCall& call) {
  if (call.transport == Transport::kRest) {
    const std::optional<Route> route = find_route(call.path);
    return route && (call.method == "HEAD" ? !is_inference(route->action)
                                           : takes_http_method(route->action, call.method))
               ? route
               : std::nullopt;
  }
  const std::optional<Action> action = grpc_action_at(call.path);
  if (!action) return std::nullopt;
  if (is_inference(*action)) return Route{*action};
  return Route{*action, model_named_in(*action, call.body)};
}

// An inference puts itself into the journal, once it has been decoded.
transport::OnAnswer with_a_journal_entry(Journal& journal, const transport::RawCall& call,
                                         transport::OnAnswer on_answer) {
  const std::optional<Route> route = route_called(call);
  if ((route && is_inference(route->action)) || call.path.starts_with(kOwnRoutes)) return on_answer;
  const bool on_rest = call.transport == Transport::kRest;
  const auto outcome = std::make_shared<OutcomeSlot>(call.cancellation);
  Arrival arrival{
      .wire = on_rest ? Wire::kRestJson : Wire::kGrpcTyped, .headers = call.headers, .action = std::nullopt};
  if (route) arrival.action = route->action;
  journal.record(std::move(arrival), route ? InferRequest{route->model, route->version} : InferRequest(),
                 outcome);
  return [outcome, on_rest, on_answer = std::move(on_answer)](transport::RawAnswer answer) {
    std::string error;
    if (answer.status != (on_rest ? 200 : 0)) error = on_rest ? decode_rest_error(answer.body) : answer.body;
    outcome->end(answer.status, error);
    on_answer(std::move(answer));
  };
}

}  // namespace

transport::Reply ServiceEndpoint::send(const Request& request, const transport::SendOptions& options) {
  transport::Reply reply = send_directly(service_, request, options);
  reply.asked = transport::summarize(request, options.wire);
  return reply;
}

transport::Reply ServiceEndpoint::stream(std::span<const InferRequest> /*requests*/,
                                         const transport::SendOptions& /*options*/,
                                         const transport::OnMessage& /*on_message*/) {
  throw std::logic_error("only gRPC has streams");
}

void ServiceEndpoint::start_call(transport::RawCall call, transport::OnAnswer on_answer) {
  on_answer = with_a_journal_entry(service_.journal, call, std::move(on_answer));
  if (call.transport == Transport::kRest) {
    route_rest_call(service_, std::move(call), std::move(on_answer));
  } else {
    call_grpc_method(service_, std::move(call), std::move(on_answer));
  }
}

std::shared_ptr<transport::RequestStream> ServiceEndpoint::start_stream(transport::RawCall call,
                                                                        transport::OnAnswer on_answer) {
  const ChosenBehaviours behaviours = service_.behaviours.choose_for_a_stream();
  for (const auto& behaviour : behaviours) {
    if (behaviour->before_stream) behaviour->before_stream(call.headers);
  }
  std::shared_ptr<transport::RequestStream> stream =
      std::make_shared<InferStream>(service_, std::move(call), std::move(on_answer));
  for (const auto& behaviour : behaviours) {
    if (behaviour->around_stream) stream = behaviour->around_stream(std::move(stream));
  }
  return stream;
}

}  // namespace oipcheck::mocks
