#include "mocks/routes/infer_stream.h"

#include "backends/codecs/grpc_stream.h"
#include "backends/tensor/extensions.h"

namespace oipcheck::mocks {
namespace {

bool only_marks_the_end(const FedResponse& next) {
  return next.is_final && next.response.ok() && next.response->outputs.empty() &&
         next.delivery.transport_fault == Delivery::TransportFault::kNone;
}

}  // namespace

struct InferStream::Request {
  ServiceCall call;
  GrpcCall asked;
  std::string id;
  GrpcForm form = GrpcForm::kRaw;
};

InferStream::InferStream(Service& service, transport::RawCall call, transport::OnAnswer on_answer)
    : service_(service),
      metadata_(std::move(call.headers)),
      cancellation_(std::move(call.cancellation)),
      errors_end_it_(find_header(metadata_, "triton_grpc_error") == "true"),
      send_(std::move(on_answer)) {}

void InferStream::write(std::string message) {
  const auto request = std::make_shared<Request>(ServiceCall(service_, Action::kStreamInfer, cancellation_),
                                                 GrpcCall{Action::kInfer, std::move(message)});
  request->call.apply(&Behaviour::before_grpc, request->asked);
  Arrival arrival{.headers = metadata_, .streamed = true};
  Result<GrpcRequest> decoded = decode_infer_request(request->call, request->asked.message, arrival);
  if (decoded.ok()) {
    request->id = decoded->request.id;
    request->form = decoded->form;
  } else {
    request->id = decode_grpc_envelope(request->asked.message).id;
  }

  const auto self = shared_from_this();
  if (decoded.ok() && is_decoupled(decoded->request)) {
    const Result<bool> flag = flag_parameter(decoded->request.parameters, kWantsEmptyFinal);
    const auto feed =
        std::make_shared<ResponseFeed>(request->call.response_faults(), request->call.delivery());
    const auto taking = [&, wants_final = flag.ok() && *flag](bool is_final) {
      return [self, request, feed, wants_final, is_final](Result<InferResponse> response) {
        for (FedResponse& next : feed->take(std::move(response), is_final)) {
          const bool is_silent = !wants_final && only_marks_the_end(next);
          transport::RawAnswer answer = self->answer(*request, std::move(next));
          if (!is_silent) self->send_(std::move(answer));
        }
      };
    };
    request->call.infer(std::move(decoded->request), std::move(arrival), taking(true), taking(false));
    return;
  }
  std::unique_lock lock(mutex_);
  const auto done = [self, request, turn = turns_.emplace(turns_.end())](Result<InferResponse> response) {
    self->answer_in_turn(turn, self->answer(*request, {std::move(response), true, request->call.delivery()}));
  };
  lock.unlock();
  if (decoded.ok()) {
    request->call.infer(std::move(decoded->request), std::move(arrival), done);
  } else {
    done(decoded.status());
  }
}

bool InferStream::is_decoupled(const InferRequest& request) const {
  const Result<bool> decoupled = service_.engine.call(&Engine::is_decoupled, request.model, request.version);
  return decoupled.ok() && *decoupled;
}

transport::RawAnswer InferStream::answer(const Request& request, FedResponse next) const {
  const ServiceCall& call = request.call;
  auto& [response, final, delivery] = next;
  if (response.ok()) response->parameters[kFinalResponse] = final;
  Result<std::string> reply = encode_infer_reply(call, request.asked, response, request.form);
  StreamedMessage message;
  if (!reply.ok()) {
    WireError error = call.on_the_wire(reply.status());
    if (final || errors_end_it_) call.outcome().end(error.status.grpc, error.message);
    if (errors_end_it_) return {error.status.grpc, std::move(error.message), {}, delivery};
    // An empty text would read as a success.
    message.error = error.message.empty() ? "the request failed" : printable(error.message);
    reply = encode_grpc_response({.id = request.id, .parameters = {{kFinalResponse, final}}}, request.form);
  }
  if (final) call.outcome().end(0);
  message.response = *std::move(reply);
  call.apply(&Behaviour::on_stream, message.error);
  return {0, encode_streamed_message(std::move(message)), {}, delivery};
}

void InferStream::answer_in_turn(Turns::iterator turn, transport::RawAnswer answer) {
  const std::scoped_lock lock(mutex_);
  *turn = std::move(answer);
  for (; !turns_.empty() && turns_.front(); turns_.pop_front()) send_(*std::move(turns_.front()));
}

}  // namespace oipcheck::mocks
