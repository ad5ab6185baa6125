#include "mocks/rest/rest_routes.h"

#include <vector>

#include "backends/codecs/json_writer.h"
#include "backends/codecs/rest_metadata.h"
#include "backends/tensor/text.h"

namespace oipcheck {
namespace {

constexpr std::size_t kMaxTargetBytes = 1024;

enum class Action : std::uint8_t { kServerMetadata, kLive, kReady, kModelMetadata, kModelReady, kInfer };

struct Route {
  Action action;
  std::string model;
  std::string version;
};

// Cut before decoding, so that a model's name may hold %2F.
std::vector<std::string> segments_of(std::string_view target) {
  const std::string_view path = target.substr(0, target.find('?'));
  std::vector<std::string> segments;
  for (std::size_t at = 0; at < path.size(); ++at) {
    const auto escaped = path[at] == '%' && at + 2 < path.size()
                             ? parse_number<std::uint8_t>(path.substr(at + 1, 2), 16)
                             : std::nullopt;
    if (path[at] == '/') {
      segments.emplace_back();
    } else if (segments.empty()) {
      break;
    } else {
      segments.back() += escaped ? static_cast<char>(*escaped) : path[at];
      at += escaped ? 2 : 0;
    }
  }
  if (!segments.empty() && segments.back().empty()) segments.pop_back();
  return segments;
}

std::optional<Route> find_route(std::string_view target) {
  using Segments = std::vector<std::string>;
  const Segments path = segments_of(target);
  if (path == Segments{"v2"}) return Route{Action::kServerMetadata};
  if (path == Segments{"v2", "health", "live"}) return Route{Action::kLive};
  if (path == Segments{"v2", "health", "ready"}) return Route{Action::kReady};
  if (path.size() < 3 || path[0] != "v2" || path[1] != "models") return std::nullopt;

  const bool versioned = path.size() >= 5 && path[3] == "versions";
  const std::string version = versioned ? path[4] : "";
  const Segments rest(path.begin() + (versioned ? 5 : 3), path.end());
  if (rest.empty()) return Route{Action::kModelMetadata, path[2], version};
  if (rest == Segments{"ready"}) return Route{Action::kModelReady, path[2], version};
  if (rest == Segments{"infer"}) return Route{Action::kInfer, path[2], version};
  return std::nullopt;
}

Result<RestBody> infer(const EngineSlot& engine, const Route& route, RestCall call) {
  OIP_TRY(engine.model_metadata(route.model, route.version).status());
  OIP_ASSIGN(const RestParts parts, split_rest_body(call.body, call.json_length));
  OIP_ASSIGN(RestRequest decoded, decode_rest_request(parts));
  std::string().swap(call.body);
  decoded.request.model = route.model;
  decoded.request.version = route.version;
  OIP_ASSIGN(const InferResponse response, engine.infer(std::move(decoded.request)).get());
  return encode_rest_response(response, decoded.binary_outputs);
}

// Health replies have bodies because KServe's client reads them; others look only at the status.
Result<RestBody> perform(const EngineSlot& engine, const Route& route, RestCall call) {
  if (route.action == Action::kInfer) return infer(engine, route, std::move(call));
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

}  // namespace

RestAnswer rest_error(int status, std::string_view message) { return {status, {encode_rest_error(message)}}; }

RestAnswer route_rest_call(const EngineSlot& engine, RestCall call) {
  if (call.target.size() > kMaxTargetBytes)
    return rest_error(414, fmt::format("the path is longer than {} bytes", kMaxTargetBytes));
  const std::optional<Route> route = find_route(call.target);
  if (!route) return rest_error(404, "no route for " + cite(call.target));
  const std::string_view method = route->action == Action::kInfer ? "POST" : "GET";
  if ((call.method == "HEAD" ? "GET" : call.method) != method) {
    RestAnswer answer =
        rest_error(405, fmt::format("{} takes {}, not {}", cite(call.target), method, call.method));
    answer.allowed_method = method;
    return answer;
  }
  auto body = perform(engine, *route, std::move(call));
  if (!body.ok()) return rest_error(http_status_of(body.status().code()), body.status().message());
  return {.body = *std::move(body)};
}

}  // namespace oipcheck
