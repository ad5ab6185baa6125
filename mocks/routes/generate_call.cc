#include "mocks/routes/generate_call.h"

#include <thread>

#include "backends/codecs/event_stream.h"
#include "backends/codecs/generate_codec.h"
#include "backends/codecs/rest_metadata.h"
#include "backends/models/seeded_text.h"
#include "mocks/routes/response_feed.h"

namespace oipcheck::mocks {
namespace {

constexpr auto kPauseInsideAnEvent = std::chrono::milliseconds(5);

Result<InferRequest> request_for_generation(const Service& service, const Route& route,
                                            const transport::RawCall& raw) {
  OIP_ASSIGN(const ModelMetadata model,
             service.engine.call(&Engine::model_metadata, route.model, route.version));
  if (route.action == Action::kInferEvents) {
    OIP_ASSIGN(RestRequest decoded, decode_rest_request({raw.body}));
    return std::move(decoded.request);
  }
  const bool as_triton = service.profile == Profile::kTriton;
  if (as_triton && find_header(raw.headers, "Content-Encoding").value_or("identity") != "identity")
    return invalid_argument("this route takes no compressed body");
  OIP_ASSIGN(InferRequest request,
             decode_generate_request(raw.body, model,
                                     as_triton ? GenerateRules::kTriton : GenerateRules::kSpecification));
  if (route.action == Action::kGenerate && model.platform == backends::kSeededTextBackend)
    request.parameters.emplace(backends::kStreamOption, false);
  return request;
}

// A model may end a response in the middle of a character, and JSON cannot hold half of one. So those bytes
// wait for the output's next response.
class CharacterMender {
 public:
  void mend(InferResponse& response, bool is_final) {
    for (Tensor& output : response.outputs) {
      if (const std::optional<std::string_view> piece = lone_text_of(output)) {
        const std::string text = waiting_[output.name] + std::string(*piece);
        const std::size_t whole_bytes = text.size() - (is_final ? 0 : unfinished_bytes_of(text));
        waiting_[output.name] = text.substr(whole_bytes);
        set_lone_text(text.substr(0, whole_bytes), output);
      }
    }
    for (const auto& [name, bytes] : waiting_) {
      if (is_final && !bytes.empty())
        set_lone_text(bytes, response.outputs.emplace_back(Tensor{name, DataType::kBytes, {1}}));
    }
  }

 private:
  std::map<std::string, std::string> waiting_;
};

// This is one call. The engine's callbacks keep it alive, and they come one at a time.
class GenerateCall : public std::enable_shared_from_this<GenerateCall> {
 public:
  GenerateCall(Service& service, Action action, const std::stop_token& cancellation,
               transport::OnAnswer on_answer)
      : call_(service, action, cancellation),
        action_(action),
        as_triton_(service.profile == Profile::kTriton),
        feed_(sends_events(action) ? call_.response_faults() : std::vector<ResponseFault>(),
              call_.delivery()),
        on_answer_(std::move(on_answer)) {}

  void start(const Route& route, transport::RawCall raw) {
    Result<InferRequest> request = request_for_generation(call_.service(), route, raw);
    Arrival arrival{Wire::kRestJson, std::move(raw.headers), sends_events(action_)};
    if (!request.ok()) {
      call_.record_unreadable(std::move(arrival), {route.model, route.version}, request.status());
      return take(request.status(), true);
    }
    request->model = route.model;
    request->version = route.version;
    const auto taking = [self = shared_from_this()](bool is_final) {
      return [self, is_final](Result<InferResponse> response) { self->take(std::move(response), is_final); };
    };
    call_.infer(*std::move(request), std::move(arrival), taking(true), taking(false));
  }

 private:
  void take(Result<InferResponse> response, bool is_final) {
    // The engine refuses a request on the caller's thread, and a model answers on its own.
    const bool is_refused_at_once = !response.ok() && std::this_thread::get_id() == callers_thread_;
    if (is_refused_at_once)
      return refuse(response.status(), !as_triton_ && action_ == Action::kGenerateStream &&
                                           response.status().code() != Code::kNotFound);
    for (FedResponse& next : feed_.take(std::move(response), is_final)) {
      if (has_ended_) return;
      if (sends_events(action_)) {
        send_event(std::move(next));
      } else {
        keep_the_only_response(std::move(next));
      }
    }
  }

  // Returns nothing for a response that only marks the end.
  Result<std::string> encode(FedResponse& next) {
    OIP_TRY(next.response.status());
    InferResponse& response = *next.response;
    made_up_ = made_up_ || response.made_up;
    const bool keeps_raw_bytes = as_triton_ || feed_.has(ResponseFault::Kind::kSplitCharacter);
    if (!keeps_raw_bytes && next.delivery.transport_fault == Delivery::TransportFault::kNone)
      mender_.mend(response, next.is_final);
    if (next.is_final && response.outputs.empty()) return std::string();
    OIP_TRY(check_json_outputs(call_.service().profile, response, {}));
    if (action_ == Action::kInferEvents) {
      OIP_ASSIGN(RestBody body, encode_rest_response(response, {}));
      return std::move(body.bytes);
    }
    const std::string json = encode_generate_response(response);
    return keeps_raw_bytes ? json : as_utf8(json);
  }

  void keep_the_only_response(FedResponse next) {
    const bool is_final = std::exchange(next.is_final, true);
    Result<std::string> json = encode(next);
    if (!json.ok()) return refuse(json.status(), false);
    if (!json->empty() && ++response_count_ == 1) only_response_ = *std::move(json);
    if (response_count_ > 1 || (is_final && response_count_ == 0)) {
      const Status error =
          invalid_argument("generate needs exactly one response, but the model gave {}; use generate_stream",
                           response_count_ == 0 ? "none" : "several");
      if (!as_triton_) return refuse(error, false);
      call_.outcome().end(200, error.message());
      send({200, encode_rest_error(error.message()), headers_for(false), call_.delivery()});
    } else if (is_final) {
      call_.outcome().end(200);
      send({200, std::move(only_response_), headers_for(false), call_.delivery()});
    }
  }

  void send_event(FedResponse next) {
    Result<std::string> json = encode(next);
    // The first response settles the status.
    if (!json.ok() && response_count_ == 0) return refuse(json.status(), true);
    if (++response_count_ == 1) call_.outcome().begin(200);
    if (!json.ok()) {
      last_error_ = json.status().message();
      json = encode_rest_error(last_error_);
    }
    held_back_ += json->empty() ? "" : frame_event(*json);
    if (feed_.has(ResponseFault::Kind::kHoldBack) && !next.is_final) return;
    // If the mock breaks the connection, the client is not the one who left.
    const bool breaks_off = next.delivery.transport_fault != Delivery::TransportFault::kNone;
    if (next.is_final || breaks_off) call_.outcome().end(200, last_error_);
    send_bytes(std::exchange(held_back_, {}), next.delivery);
    if (next.is_final) send({200});
  }

  void send_bytes(std::string bytes, Delivery delivery) {
    if (feed_.has(ResponseFault::Kind::kSplitEvent) && !bytes.empty()) {
      const std::size_t place = place_inside_a_character(bytes).value_or(bytes.size() / 2);
      send({.status = 200,
            .body = bytes.substr(0, place),
            .headers = headers_for(true),
            .delivery = delivery,
            .has_more = true});
      bytes.erase(0, place);
      delivery = {.spread = kPauseInsideAnEvent};
    }
    send({.status = 200,
          .body = std::move(bytes),
          .headers = headers_for(true),
          .delivery = delivery,
          .has_more = true});
  }

  void refuse(const Status& error, bool as_an_event) {
    const WireError wire = call_.on_the_wire(error);
    const std::string json = encode_rest_error(wire.message);
    call_.outcome().end(wire.status.http, wire.message);
    send({wire.status.http, as_an_event ? frame_event(json) : json, headers_for(as_an_event),
          call_.delivery()});
  }

  Headers headers_for(bool events) const {
    if (has_begun_) return {};
    Headers headers{
        {"Content-Type", events ? fmt::format("{}; charset=utf-8", kEventStreamType) : "application/json"}};
    if (made_up_) headers.emplace_back(kMadeUpHeader, "true");
    return headers;
  }

  void send(transport::RawAnswer piece) {
    has_begun_ = true;
    has_ended_ = !piece.has_more;
    call_.apply(&Behaviour::generated, action_, piece);
    on_answer_(std::move(piece));
  }

  const ServiceCall call_;
  const Action action_;
  const bool as_triton_;
  const std::thread::id callers_thread_ = std::this_thread::get_id();
  ResponseFeed feed_;
  CharacterMender mender_;
  const transport::OnAnswer on_answer_;
  std::size_t response_count_ = 0;
  std::string only_response_;
  std::string held_back_;
  std::string last_error_;
  bool made_up_ = false;
  bool has_begun_ = false;
  bool has_ended_ = false;
};

}  // namespace

void start_generating(Service& service, const Route& route, transport::RawCall raw,
                      transport::OnAnswer on_answer) {
  const auto call =
      std::make_shared<GenerateCall>(service, route.action, raw.cancellation, std::move(on_answer));
  call->start(route, std::move(raw));
}

}  // namespace oipcheck::mocks
