#include "mocks/grpc/infer_stream.h"

#include "backends/codecs/grpc_stream.h"
#include "backends/tensor/extensions.h"

namespace oipcheck::mocks {

struct InferStream::Request {
  ServiceCall call;
  GrpcCall asked;
  std::string id;
  GrpcForm form = GrpcForm::kRaw;
  std::atomic<bool> answered = false;
};

InferStream::InferStream(Service& service, Headers metadata, std::stop_token cancellation, GrpcReply send,
                         std::function<void()> end)
    : service_(service),
      metadata_(std::move(metadata)),
      cancellation_(std::move(cancellation)),
      errors_end_it_(find_header(metadata_, "triton_grpc_error") == "true"),
      send_(std::move(send)),
      end_(std::move(end)) {}

void InferStream::take(std::string_view message) {
  if (const auto* replies = service_.replay.answer(Action::kStreamInfer, message)) {
    for (const fixtures::SeenReply& seen : *replies) send_(replayed(seen));
    return;
  }
  const auto request = std::make_shared<Request>(ServiceCall(service_, Action::kStreamInfer, cancellation_),
                                                 GrpcCall{Action::kInfer, std::string(message)});
  request->call.apply(&Behaviour::before_grpc, request->asked);
  Arrival arrival{.headers = metadata_, .streamed = true};
  Result<GrpcRequest> decoded = decode_infer_request(request->call, request->asked.message, arrival);
  request->id = decoded.ok() ? decoded->request.id : decode_grpc_envelope(message).id;
  if (decoded.ok()) request->form = decoded->form;

  const auto self = shared_from_this();
  const Result<bool> decoupled =
      decoded.ok()
          ? service_.engine.call(&Engine::is_decoupled, decoded->request.model, decoded->request.version)
          : false;
  if (decoupled.ok() && *decoupled) {
    const Result<bool> flag = flag_parameter(decoded->request.parameters, kWantsEmptyFinal);
    const auto done = [self, request, wants_final = flag.ok() && *flag](Result<InferResponse> response) {
      if (wants_final || !response.ok() || !response->outputs.empty())
        self->send_(self->answer(*request, std::move(response), true));
    };
    request->call.infer(std::move(decoded->request), std::move(arrival), done,
                        [self, request](Result<InferResponse> response) {
                          self->send_(self->answer(*request, std::move(response), false));
                        });
    return;
  }
  std::unique_lock lock(mutex_);
  const auto done = [self, request, turn = turns_.emplace(turns_.end())](Result<InferResponse> response) {
    self->answer_in_turn(turn, self->answer(*request, std::move(response), true));
  };
  lock.unlock();
  if (decoded.ok()) {
    request->call.infer(std::move(decoded->request), std::move(arrival), done);
  } else {
    done(decoded.status());
  }
}

GrpcAnswer InferStream::answer(Request& request, Result<InferResponse> response, bool final) const {
  const ServiceCall& call = request.call;
  Delivery delivery = call.delivery();
  if (request.answered.exchange(true)) delivery.delay = {};
  if (response.ok()) response->parameters[kFinalResponse] = final;
  Result<std::string> reply = encode_infer_reply(call, request.asked, response, request.form);
  StreamedMessage message;
  if (!reply.ok()) {
    WireError error = call.on_the_wire(reply.status());
    if (errors_end_it_) return {error.status.grpc, std::move(error.message), delivery};
    // An empty text would read as a success.
    message.error = error.message.empty() ? "the request failed" : printable(error.message);
    reply = encode_grpc_response({.id = request.id, .parameters = {{kFinalResponse, final}}}, request.form);
  }
  message.response = *std::move(reply);
  call.apply(&Behaviour::on_stream, message.error);
  return {0, encode_streamed_message(std::move(message)), delivery};
}

void InferStream::answer_in_turn(Turns::iterator turn, GrpcAnswer answer) {
  const std::scoped_lock lock(mutex_);
  *turn = std::move(answer);
  for (; !turns_.empty() && turns_.front(); turns_.pop_front()) send_(*std::move(turns_.front()));
}

}  // namespace oipcheck::mocks
