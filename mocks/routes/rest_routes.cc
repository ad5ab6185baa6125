#include "mocks/routes/rest_routes.h"

#include "backends/codecs/compression.h"
#include "backends/codecs/json_writer.h"
#include "backends/codecs/rest_extensions.h"
#include "backends/codecs/rest_metadata.h"
#include "backends/tensor/text.h"
#include "mocks/routes/generate_call.h"
#include "mocks/routes/metrics_route.h"
#include "mocks/routes/own_routes.h"
#include "mocks/service/extension_calls.h"

namespace oipcheck::mocks {
namespace {

Result<ModelMetadata> metadata_of(const Service& service, const Route& route) {
  return service.engine.call(&Engine::model_metadata, route.model, route.version);
}

Result<RestRequest> decode(const Service& service, RestCall& asked) {
  std::string body = std::move(asked.body);
  if (asked.json_length == "0") {
    OIP_ASSIGN(const ModelMetadata model, metadata_of(service, asked.route));
    return decode_raw_rest_request(std::move(body), model);
  }
  OIP_ASSIGN(const RestParts parts, split_rest_body(body, asked.json_length));
  Result<RestRequest> decoded = decode_rest_request(parts);
  if (!decoded.ok()) return decoded.status().because(Cause::kMalformedField);
  OIP_TRY(check_json_for_profile(service.profile, parts.json, decoded->request));
  return decoded;
}

// KServe's client reads the bodies of health replies, and Triton sends none.
Result<RestBody> inspect(const Service& service, const Route& route) {
  const auto health = [&](std::string body) {
    return RestBody{service.profile == Profile::kTriton ? "" : std::move(body)};
  };
  if (route.action == Action::kServerMetadata) return RestBody{encode_rest_metadata(service.metadata())};
  if (route.action == Action::kLive) return health(R"({"live":true})");
  if (route.action == Action::kReady) {
    if (!service.ready()) return unavailable("the server is not ready");
    return health(R"({"ready":true})");
  }
  OIP_ASSIGN(const ModelMetadata metadata, metadata_of(service, route));
  if (route.action == Action::kModelMetadata) return RestBody{encode_rest_metadata(metadata)};
  return health(JsonWriter()
                    .begin_object()
                    .key("name")
                    .string(metadata.name)
                    .key("ready")
                    .boolean(true)
                    .end_object()
                    .take());
}

Result<RestBody> serve_extension(const ServiceCall& call, RestCall asked) {
  const Action action = asked.route.action;
  OIP_ASSIGN(std::string request, extension_request_from_rest({asked.route, std::move(asked.body)}));
  OIP_ASSIGN(const std::string reply, call_extension(call, {action, std::move(request)}));
  return RestBody{extension_reply_to_rest(action, reply)};
}

transport::RawAnswer raw_answer_for(RestAnswer answer) {
  Headers& headers = answer.headers;
  if (!find_header(headers, "Content-Type")) headers.emplace_back("Content-Type", answer.body.content_type());
  if (answer.body.json_length)
    headers.emplace_back(kJsonLengthHeader, std::to_string(*answer.body.json_length));
  return {answer.status, std::move(answer.body.bytes), std::move(headers), answer.delivery};
}

// The result points into `raw`, and takes its headers and body.
RestCall take_rest_call(transport::RawCall& raw) {
  RestCall asked{.method = raw.method,
                 .target = raw.path,
                 .headers = std::move(raw.headers),
                 .body = std::move(raw.body)};
  asked.json_length = find_header(asked.headers, kJsonLengthHeader);
  return asked;
}

// This is one call on a route of the protocol. While it waits for a model, the engine's callback keeps it
// alive.
class RoutedCall : public std::enable_shared_from_this<RoutedCall> {
 public:
  RoutedCall(Service& service, Action action, transport::RawCall raw, transport::OnAnswer on_answer)
      : raw_(std::move(raw)), call_(service, action, raw_.cancellation), on_answer_(std::move(on_answer)) {}

  void start(Route route) {
    const Action action = route.action;
    const auto accepted = find_header(raw_.headers, "Accept-Encoding");
    if (accepted && action == Action::kInfer) encoding_ = choose_encoding(*accepted);
    RestCall asked = take_rest_call(raw_);
    asked.route = std::move(route);
    call_.apply(&Behaviour::before_rest, asked);
    // A large body is kept only for a behaviour.
    if (call_.has(&Behaviour::rest)) asked_ = asked;

    if (asked.route.action == Action::kInfer) {
      infer(std::move(asked));
    } else if (is_extension(asked.route.action)) {
      finish(serve_extension(call_, std::move(asked)));
    } else {
      finish(inspect(call_.service(), asked.route));
    }
  }

 private:
  void infer(RestCall asked) {
    Service& service = call_.service();
    Result<RestRequest> decoded = decode(service, asked);
    Arrival arrival{asked.json_length ? Wire::kRestBinary : Wire::kRestJson, std::move(asked.headers)};
    if (!decoded.ok()) {
      call_.record_unreadable(std::move(arrival), {asked.route.model, asked.route.version}, decoded.status());
      // An unknown model is reported ahead of a malformed body.
      const Status model = metadata_of(service, asked.route).status();
      finish(model.ok() ? decoded.status() : model);
      return;
    }
    decoded->request.model = asked.route.model;
    decoded->request.version = asked.route.version;
    binary_outputs_ = std::move(decoded->binary_outputs);
    call_.infer(std::move(decoded->request), std::move(arrival),
                [self = shared_from_this()](Result<InferResponse> response) {
                  self->response_ = std::move(response);
                  self->raw_.offload([self] { self->finish(self->encode_response()); });
                });
  }

  // The response's tensors are freed on return, before the body is compressed or sent.
  Result<RestBody> encode_response() {
    OIP_ASSIGN(const InferResponse response, std::move(response_));
    made_up_ = response.made_up;
    OIP_TRY(check_json_outputs(call_.service().profile, response, binary_outputs_));
    return encode_rest_response(response, binary_outputs_);
  }

  void finish(Result<RestBody> body) {
    RestAnswer answer;
    if (body.ok()) {
      answer.body = *std::move(body);
    } else {
      const WireError error = call_.on_the_wire(body.status());
      answer = rest_error(error.status.http, error.message);
    }
    if (made_up_) answer.headers.emplace_back(kMadeUpHeader, "true");
    call_.apply(&Behaviour::rest, asked_, answer);
    call_.outcome().end(answer.status, answer.status == 200 ? "" : decode_rest_error(answer.body.bytes));
    answer.delivery = call_.delivery();
    if (!encoding_.empty() && answer.status == 200) {
      answer.body.bytes = compress(answer.body.bytes, encoding_);
      if (answer.names_its_encoding) answer.headers.emplace_back("Content-Encoding", encoding_);
    }
    on_answer_(raw_answer_for(std::move(answer)));
  }

  transport::RawCall raw_;
  const ServiceCall call_;
  const transport::OnAnswer on_answer_;
  RestCall asked_;
  std::string_view encoding_;
  BinaryOutputs binary_outputs_;
  bool made_up_ = false;
  Result<InferResponse> response_ = InferResponse();
};

}  // namespace

void route_rest_call(Service& service, transport::RawCall raw, transport::OnAnswer on_answer) {
  if (asks_for_metrics(raw)) {
    on_answer(answer_with_metrics(service, raw));
    return;
  }
  if (raw.path.starts_with(kOwnRoutes)) {
    on_answer(raw_answer_for(route_own_call(service, take_rest_call(raw))));
    return;
  }
  const std::optional<Route> route = find_route(raw.path);
  if (!route) {
    on_answer(transport::http_error(404, "no route for " + cite(raw.path)));
    return;
  }
  const std::string_view method = http_method_of(route->action);
  const bool stands_for_get = raw.method == "HEAD" && method == "GET";
  if (!takes_http_method(route->action, raw.method) && !stands_for_get) {
    transport::RawAnswer answer =
        transport::http_error(405, fmt::format("{} takes {}, not {}", cite(raw.path), method, raw.method));
    answer.headers.emplace_back("Allow", method);
    on_answer(std::move(answer));
    return;
  }
  if (is_generation(route->action) || sends_events(route->action)) {
    start_generating(service, *route, std::move(raw), std::move(on_answer));
    return;
  }
  // A GET only reads the settings.
  if (raw.method == "GET") raw.body.clear();
  std::make_shared<RoutedCall>(service, route->action, std::move(raw), std::move(on_answer))->start(*route);
}

}  // namespace oipcheck::mocks
