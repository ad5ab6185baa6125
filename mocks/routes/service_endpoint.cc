#include "mocks/routes/service_endpoint.h"

#include "mocks/routes/grpc_methods.h"
#include "mocks/routes/infer_stream.h"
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
  if (call.transport == Transport::kRest) {
    route_rest_call(service_, std::move(call), std::move(on_answer));
  } else {
    call_grpc_method(service_, std::move(call), std::move(on_answer));
  }
}

std::shared_ptr<transport::RequestStream> ServiceEndpoint::start_stream(transport::RawCall call,
                                                                        transport::OnAnswer on_answer) {
  const std::vector<const Behaviour*> behaviours = service_.behaviours.choose_for_a_stream();
  for (const Behaviour* behaviour : behaviours) {
    if (behaviour->before_stream) behaviour->before_stream(call.headers);
  }
  std::shared_ptr<transport::RequestStream> stream =
      std::make_shared<InferStream>(service_, std::move(call), std::move(on_answer));
  for (const Behaviour* behaviour : behaviours) {
    if (behaviour->around_stream) stream = behaviour->around_stream(std::move(stream));
  }
  return stream;
}

}  // namespace oipcheck::mocks
