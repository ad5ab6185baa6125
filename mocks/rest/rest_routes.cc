#include "mocks/rest/rest_routes.h"

#include "backends/codecs/json_writer.h"
#include "backends/codecs/rest_extensions.h"
#include "backends/codecs/rest_metadata.h"
#include "backends/tensor/text.h"
#include "mocks/rest/compression.h"
#include "mocks/rest/journal_routes.h"
#include "mocks/rest/request_head.h"
#include "mocks/service/extension_calls.h"

namespace oipcheck::mocks {
namespace {

constexpr auto kClientCheckInterval = std::chrono::milliseconds(50);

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
  return decoded.ok() ? std::move(decoded) : decoded.status().because(Cause::kMalformedField);
}

Result<RestBody> infer(const ServiceCall& call, RestCall asked) {
  Result<RestRequest> decoded = decode(call.service(), asked);
  Arrival arrival{asked.json_length ? Wire::kRestBinary : Wire::kRestJson, std::move(asked.headers)};
  if (!decoded.ok()) {
    call.service().journal.record(std::move(arrival), {asked.route.model, asked.route.version},
                                  decoded.status().message());
    OIP_TRY(metadata_of(call.service(), asked.route).status());
    return decoded.status();
  }
  decoded->request.model = asked.route.model;
  decoded->request.version = asked.route.version;
  auto answer = call.infer(std::move(decoded->request), std::move(arrival));
  while (answer.wait_for(kClientCheckInterval) != std::future_status::ready) {
    if (asked.client_has_left()) return unavailable("the client has left");
  }
  OIP_ASSIGN(const InferResponse response, answer.get());
  return encode_rest_response(response, decoded->binary_outputs);
}

// KServe's client reads the bodies of health replies, and Triton sends none.
Result<RestBody> inspect(const Service& service, const Route& route) {
  const auto health = [&](std::string body) {
    return RestBody{service.profile == Profile::kTriton ? "" : std::move(body)};
  };
  if (route.action == Action::kServerMetadata) return RestBody{encode_rest_metadata(service.metadata())};
  if (route.action == Action::kLive) return health(R"({"live":true})");
  if (route.action == Action::kReady) {
    if (!service.engine.ready()) return unavailable("the server is not ready");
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

RestAnswer perform(const ServiceCall& call, RestCall asked) {
  const Route route = asked.route;
  auto body = route.action == Action::kInfer ? infer(call, std::move(asked))
              : is_extension(route.action)   ? serve_extension(call, std::move(asked))
                                             : inspect(call.service(), route);
  if (body.ok()) return {.body = *std::move(body)};
  const WireError error = call.on_the_wire(body.status());
  return rest_error(error.status.http, error.message);
}

RestAnswer perform_with_behaviours(const ServiceCall& call, RestCall asked) {
  call.apply(&Behaviour::before_rest, asked);
  if (!call.has(&Behaviour::rest)) return perform(call, std::move(asked));
  RestAnswer answer = perform(call, asked);
  call.apply(&Behaviour::rest, asked, answer);
  return answer;
}

}  // namespace

RestAnswer route_rest_call(Service& service, RestCall asked) {
  if (asked.target.size() > kMaxTargetBytes) {
    const HttpRefusal refusal = target_too_long();
    return rest_error(refusal.status, refusal.message);
  }
  if (asked.target.starts_with(kOwnRoutes)) return route_own_call(service, asked);
  if (const auto* replies = service.replay.answer(asked)) {
    const fixtures::SeenReply& seen = replies->front();
    return {std::max(seen.status, 200), {seen.body}, seen.headers, delivery_of(seen)};
  }
  const std::optional<Route> route = find_route(asked.target);
  if (!route) return rest_error(404, "no route for " + cite(asked.target));
  const std::string_view method = http_method_of(route->action);
  if ((asked.method == "HEAD" ? "GET" : asked.method) != method) {
    RestAnswer answer =
        rest_error(405, fmt::format("{} takes {}, not {}", cite(asked.target), method, asked.method));
    answer.headers.emplace_back("Allow", method);
    return answer;
  }
  asked.route = *route;
  const auto accepted = find_header(asked.headers, "Accept-Encoding");
  const std::string_view encoding =
      accepted && route->action == Action::kInfer ? choose_encoding(*accepted) : "";
  std::stop_source cancellation;
  const ServiceCall call(service, route->action, cancellation.get_token());
  RestAnswer answer = perform_with_behaviours(call, std::move(asked));
  // A request that is still in the engine now is one whose client has left.
  cancellation.request_stop();
  answer.delivery = call.delivery();
  if (!encoding.empty() && answer.status == 200) {
    answer.body.bytes = compress(answer.body.bytes, encoding);
    if (answer.names_its_encoding) answer.headers.emplace_back("Content-Encoding", encoding);
  }
  return answer;
}

}  // namespace oipcheck::mocks
