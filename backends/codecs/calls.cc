#include "backends/codecs/calls.h"

#include <algorithm>
#include <cctype>
#include <vector>

#include "backends/tensor/text.h"

namespace oipcheck {
namespace {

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

}  // namespace

std::optional<Action> find_grpc_action(std::string_view method) {
  const auto* const found = std::ranges::find(kGrpcMethods, method);
  return found == kGrpcMethods.end() ? std::nullopt
                                     : std::optional(static_cast<Action>(found - kGrpcMethods.begin()));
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

std::string path_of(const Route& route) {
  if (route.action == Action::kLive) return "/v2/health/live";
  if (route.action == Action::kReady) return "/v2/health/ready";
  if (route.action == Action::kServerMetadata) return "/v2";
  std::string path = "/v2/models/" + escape_path_segment(route.model);
  if (!route.version.empty()) path += "/versions/" + escape_path_segment(route.version);
  if (route.action == Action::kModelReady) path += "/ready";
  if (route.action == Action::kInfer) path += "/infer";
  return path;
}

std::string escape_path_segment(std::string_view text) {
  std::string escaped;
  for (const unsigned char byte : text) {
    const bool unreserved =
        std::isalnum(byte) != 0 || byte == '-' || byte == '.' || byte == '_' || byte == '~';
    escaped += unreserved ? std::string(1, static_cast<char>(byte)) : fmt::format("%{:02X}", byte);
  }
  return escaped;
}

}  // namespace oipcheck
