#include "mocks/rest/rest_routes.h"

#include "backends/codecs/json_writer.h"
#include "backends/codecs/rest_metadata.h"
#include "backends/tensor/text.h"

namespace oipcheck {
namespace {

constexpr std::size_t kMaxTargetBytes = 1024;

Result<RestBody> infer(const Service& service, RestCall call) {
  OIP_ASSIGN(const ModelMetadata model, service.engine.model_metadata(call.route.model, call.route.version));
  RestRequest decoded;
  if (call.json_length == "0") {
    OIP_ASSIGN(decoded, decode_raw_rest_request(std::move(call.body), model));
  } else {
    OIP_ASSIGN(const RestParts parts, split_rest_body(call.body, call.json_length));
    OIP_ASSIGN(decoded, decode_rest_request(parts));
    std::string().swap(call.body);
  }
  decoded.request.model = call.route.model;
  decoded.request.version = call.route.version;
  const bool binary = call.json_length.has_value();
  // Shared, since the engine's thread may still be inside set_value() when get() returns.
  const auto answer = std::make_shared<std::promise<Result<InferResponse>>>();
  service.infer(std::move(decoded.request), binary ? Wire::kRestBinary : Wire::kRestJson,
                [answer](Result<InferResponse> response) { answer->set_value(std::move(response)); });
  OIP_ASSIGN(const InferResponse response, answer->get_future().get());
  return encode_rest_response(response, decoded.binary_outputs);
}

// Health replies have bodies because KServe's client reads them; others look only at the status.
Result<RestBody> inspect(const EngineSlot& engine, const Route& route) {
  if (route.action == Action::kServerMetadata)
    return RestBody{encode_rest_metadata(Engine::server_metadata())};
  if (route.action == Action::kLive) return RestBody{R"({"live":true})"};
  if (route.action == Action::kReady) {
    if (!engine.ready()) return unavailable("the server is not ready");
    return RestBody{R"({"ready":true})"};
  }
  OIP_ASSIGN(const ModelMetadata metadata, engine.model_metadata(route.model, route.version));
  if (route.action == Action::kModelMetadata) return RestBody{encode_rest_metadata(metadata)};
  return RestBody{JsonWriter()
                      .begin_object()
                      .key("name")
                      .string(metadata.name)
                      .key("ready")
                      .boolean(true)
                      .end_object()
                      .take()};
}

RestAnswer perform(const Service& service, RestCall call) {
  auto body = call.route.action == Action::kInfer ? infer(service, std::move(call))
                                                  : inspect(service.engine, call.route);
  if (!body.ok()) return rest_error(http_status_of(body.status().code()), body.status().message());
  return {.body = *std::move(body)};
}

}  // namespace

RestAnswer route_rest_call(const Service& service, RestCall call) {
  if (call.target.size() > kMaxTargetBytes)
    return rest_error(414, fmt::format("the path is longer than {} bytes", kMaxTargetBytes));
  const std::optional<Route> route = find_route(call.target);
  if (!route) return rest_error(404, "no route for " + cite(call.target));
  const std::string_view method = http_method_of(route->action);
  if ((call.method == "HEAD" ? "GET" : call.method) != method) {
    RestAnswer answer =
        rest_error(405, fmt::format("{} takes {}, not {}", cite(call.target), method, call.method));
    answer.headers.emplace_back("Allow", method);
    return answer;
  }
  call.route = *route;
  if (service.habits.empty()) return perform(service, std::move(call));
  service.apply(&Habit::before_rest, call);
  RestAnswer answer = perform(service, call);
  service.apply(&Habit::rest, call, answer);
  return answer;
}

}  // namespace oipcheck
