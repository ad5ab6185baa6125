#include "backends/codecs/calls.h"

#include <algorithm>
#include <cctype>
#include <vector>

#include "backends/tensor/text.h"

namespace oipcheck {
namespace {

struct CallNames {
  std::string_view grpc_method;
  std::string_view http_method;
  // Below /v2. The * is a name, which under /models a version may follow.
  std::string_view named_path;
  std::string_view unnamed_path;
};

// In the order of Action.
constexpr auto kCalls = std::to_array<CallNames>({
    {"ServerLive", "GET", "", "/health/live"},
    {"ServerReady", "GET", "", "/health/ready"},
    {"ModelReady", "GET", "/models/*/ready"},
    {"ServerMetadata", "GET", "", "/"},
    {"ModelMetadata", "GET", "/models/*"},
    {"ModelInfer", "POST", "/models/*/infer"},
    {"ModelStreamInfer"},
    {"ModelConfig", "GET", "/models/*/config"},
    {"ModelStatistics", "GET", "/models/*/stats", "/models/stats"},
    {"RepositoryIndex", "POST", "", "/repository/index"},
    {"RepositoryModelLoad", "POST", "/repository/models/*/load"},
    {"RepositoryModelUnload", "POST", "/repository/models/*/unload"},
    {"SystemSharedMemoryStatus", "GET", "/systemsharedmemory/region/*/status", "/systemsharedmemory/status"},
    {"SystemSharedMemoryRegister", "POST", "/systemsharedmemory/region/*/register"},
    {"SystemSharedMemoryUnregister", "POST", "/systemsharedmemory/region/*/unregister",
     "/systemsharedmemory/unregister"},
    {"CudaSharedMemoryStatus", "GET", "/cudasharedmemory/region/*/status", "/cudasharedmemory/status"},
    {"CudaSharedMemoryRegister", "POST", "/cudasharedmemory/region/*/register"},
    {"CudaSharedMemoryUnregister", "POST", "/cudasharedmemory/region/*/unregister",
     "/cudasharedmemory/unregister"},
});

const CallNames& names_of(Action action) { return kCalls.at(static_cast<std::size_t>(action)); }

Action action_of(const CallNames& call) { return static_cast<Action>(&call - kCalls.data()); }

bool take_prefix(std::string_view& path, std::string_view prefix) {
  if (!path.starts_with(prefix)) return false;
  path.remove_prefix(prefix.size());
  return true;
}

// Cut before decoding, so that a name may hold %2F.
std::string take_segment(std::string_view& path) {
  const std::string_view segment = path.substr(0, path.find('/'));
  path.remove_prefix(segment.size());
  return unescape(segment);
}

std::optional<Route> match_named(const CallNames& call, std::string_view path) {
  const std::size_t star = call.named_path.find('*');
  if (star == std::string_view::npos || !take_prefix(path, call.named_path.substr(0, star)))
    return std::nullopt;
  Route route{action_of(call), take_segment(path)};
  if (call.named_path.starts_with("/models") && take_prefix(path, "/versions/"))
    route.version = take_segment(path);
  // An empty name must not pass for "all".
  if (path != call.named_path.substr(star + 1) || (route.model.empty() && !call.unnamed_path.empty()))
    return std::nullopt;
  return route;
}

}  // namespace

std::string_view grpc_method_of(Action action) { return names_of(action).grpc_method; }

std::string_view http_method_of(Action action) { return names_of(action).http_method; }

std::optional<Action> find_grpc_action(std::string_view method) {
  const auto* const found = std::ranges::find(kCalls, method, &CallNames::grpc_method);
  return found == kCalls.end() ? std::nullopt : std::optional(action_of(*found));
}

std::optional<Route> find_route(std::string_view target) {
  std::string_view path = target.substr(0, target.find('?'));
  if (!take_prefix(path, "/v2")) return std::nullopt;
  if (path.ends_with('/')) path.remove_suffix(1);
  const auto* const unnamed = std::ranges::find(kCalls, path.empty() ? "/" : path, &CallNames::unnamed_path);
  if (unnamed != kCalls.end()) return Route{action_of(*unnamed)};
  for (const CallNames& call : kCalls) {
    if (auto route = match_named(call, path)) return route;
  }
  return std::nullopt;
}

std::string path_of(const Route& route) {
  const CallNames& call = names_of(route.action);
  if (call.named_path.empty() || (route.model.empty() && !call.unnamed_path.empty()))
    return fmt::format("/v2{}", call.unnamed_path == "/" ? "" : call.unnamed_path);
  const std::string version = route.version.empty() ? "" : "/versions/" + escape_path_segment(route.version);
  return "/v2" + replace_all(call.named_path, "*", escape_path_segment(route.model) + version);
}

std::string unescape(std::string_view text) {
  std::string plain;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const auto escaped = text[at] == '%' && at + 2 < text.size()
                             ? parse_number<std::uint8_t>(text.substr(at + 1, 2), 16)
                             : std::nullopt;
    plain += escaped ? static_cast<char>(*escaped) : text[at];
    at += escaped ? 2 : 0;
  }
  return plain;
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
