#include "backends/codecs/calls.h"

#include <algorithm>
#include <cctype>

#include "backends/tensor/text.h"

namespace oipcheck {
namespace {

enum class DefinedBy : std::uint8_t { kProtocol, kExtension };
enum class Purpose : std::uint8_t { kHealth, kInference, kOther };

struct CallTraits {
  Action action;
  std::string_view name;
  DefinedBy defined_by;
  Purpose purpose;
  std::string_view grpc_method;
  std::string_view http_method;
  // Both paths lie below /v2. The * stands for a name, which under /models a version may follow.
  std::string_view named_path;
  std::string_view unnamed_path;
};

constexpr auto kCalls = [] {
  using enum Action;
  using enum DefinedBy;
  using enum Purpose;
  return std::to_array<CallTraits>({
      {kLive, "live", kProtocol, kHealth, "ServerLive", "GET", "", "/health/live"},
      {kReady, "ready", kProtocol, kHealth, "ServerReady", "GET", "", "/health/ready"},
      {kModelReady, "model_ready", kProtocol, kHealth, "ModelReady", "GET", "/models/*/ready"},
      {kServerMetadata, "server_metadata", kProtocol, kOther, "ServerMetadata", "GET", "", "/"},
      {kModelMetadata, "model_metadata", kProtocol, kOther, "ModelMetadata", "GET", "/models/*"},
      {kInfer, "infer", kProtocol, kInference, "ModelInfer", "POST", "/models/*/infer"},
      {kStreamInfer, "stream_infer", kExtension, kInference, "ModelStreamInfer"},
      {kModelConfig, "model_config", kExtension, kOther, "ModelConfig", "GET", "/models/*/config"},
      {kStatistics, "statistics", kExtension, kOther, "ModelStatistics", "GET", "/models/*/stats",
       "/models/stats"},
      {kIndex, "index", kExtension, kOther, "RepositoryIndex", "POST", "", "/repository/index"},
      {kLoad, "load", kExtension, kOther, "RepositoryModelLoad", "POST", "/repository/models/*/load"},
      {kUnload, "unload", kExtension, kOther, "RepositoryModelUnload", "POST", "/repository/models/*/unload"},
      {kSystemStatus, "system_status", kExtension, kOther, "SystemSharedMemoryStatus", "GET",
       "/systemsharedmemory/region/*/status", "/systemsharedmemory/status"},
      {kSystemRegister, "system_register", kExtension, kOther, "SystemSharedMemoryRegister", "POST",
       "/systemsharedmemory/region/*/register"},
      {kSystemUnregister, "system_unregister", kExtension, kOther, "SystemSharedMemoryUnregister", "POST",
       "/systemsharedmemory/region/*/unregister", "/systemsharedmemory/unregister"},
      {kCudaStatus, "cuda_status", kExtension, kOther, "CudaSharedMemoryStatus", "GET",
       "/cudasharedmemory/region/*/status", "/cudasharedmemory/status"},
      {kCudaRegister, "cuda_register", kExtension, kOther, "CudaSharedMemoryRegister", "POST",
       "/cudasharedmemory/region/*/register"},
      {kCudaUnregister, "cuda_unregister", kExtension, kOther, "CudaSharedMemoryUnregister", "POST",
       "/cudasharedmemory/region/*/unregister", "/cudasharedmemory/unregister"},
      {kTraceSetting, "trace_setting", kExtension, kOther, "TraceSetting", "POST", "/models/*/trace/setting",
       "/trace/setting"},
      {kLogSettings, "log_settings", kExtension, kOther, "LogSettings", "POST", "", "/logging"},
      {kGenerate, "generate", kExtension, kInference, "", "POST", "/models/*/generate"},
      {kGenerateStream, "generate_stream", kExtension, kInference, "", "POST", "/models/*/generate_stream"},
      {kInferEvents, "infer_stream", kExtension, kInference, "", "POST", "/models/*/infer_stream"},
  });
}();

constexpr bool rows_follow_actions() {
  for (std::size_t row = 0; row < kCalls.size(); ++row) {
    if (kCalls.at(row).action != static_cast<Action>(row)) return false;
  }
  return true;
}

static_assert(kCalls.size() == static_cast<std::size_t>(Action::kCount),
              "each Action needs one row in kCalls");
static_assert(rows_follow_actions(), "the rows of kCalls must be in the order of Action");

const CallTraits& traits_of(Action action) { return kCalls.at(static_cast<std::size_t>(action)); }

bool take_prefix(std::string_view& path, std::string_view prefix) {
  if (!path.starts_with(prefix)) return false;
  path.remove_prefix(prefix.size());
  return true;
}

// The segment is cut off before it is decoded, so that a name may hold %2F.
std::string take_segment(std::string_view& path) {
  const std::string_view segment = path.substr(0, path.find('/'));
  path.remove_prefix(segment.size());
  return unescape(segment);
}

std::optional<Route> match_named(const CallTraits& call, std::string_view path) {
  const std::size_t star = call.named_path.find('*');
  if (star == std::string_view::npos || !take_prefix(path, call.named_path.substr(0, star)))
    return std::nullopt;
  Route route{call.action, take_segment(path)};
  if (call.named_path.starts_with("/models") && take_prefix(path, "/versions/"))
    route.version = take_segment(path);
  if (path != call.named_path.substr(star + 1)) return std::nullopt;
  // An empty name must not pass for "all".
  if (route.model.empty() && !call.unnamed_path.empty()) return std::nullopt;
  return route;
}

}  // namespace

std::string_view name_of(Action action) { return traits_of(action).name; }

std::string_view grpc_method_of(Action action) { return traits_of(action).grpc_method; }

std::string_view http_method_of(Action action) { return traits_of(action).http_method; }

bool takes_http_method(Action action, std::string_view method) {
  return method == http_method_of(action) || (method == "GET" && is_about_settings(action));
}

bool is_health(Action action) { return traits_of(action).purpose == Purpose::kHealth; }

bool is_extension(Action action) { return traits_of(action).defined_by == DefinedBy::kExtension; }

bool is_inference(Action action) { return traits_of(action).purpose == Purpose::kInference; }

std::optional<Action> find_grpc_action(std::string_view method) {
  const auto* const found = std::ranges::find(kCalls, method, &CallTraits::grpc_method);
  if (found == kCalls.end() || method.empty()) return std::nullopt;
  return found->action;
}

std::optional<Route> find_route(std::string_view target) {
  std::string_view path = target.substr(0, target.find('?'));
  if (!take_prefix(path, "/v2")) return std::nullopt;
  if (path.ends_with('/')) path.remove_suffix(1);
  const auto* const unnamed = std::ranges::find(kCalls, path.empty() ? "/" : path, &CallTraits::unnamed_path);
  if (unnamed != kCalls.end()) return Route{unnamed->action};
  for (const CallTraits& call : kCalls) {
    if (auto route = match_named(call, path)) return route;
  }
  return std::nullopt;
}

std::string path_of(const Route& route) {
  const CallTraits& call = traits_of(route.action);
  if (call.named_path.empty() || (route.model.empty() && !call.unnamed_path.empty()))
    return fmt::format("/v2{}", call.unnamed_path == "/" ? "" : call.unnamed_path);
  const std::string version = route.version.empty() ? "" : "/versions/" + escape_path_segment(route.version);
  return "/v2" + replace_all(call.named_path, "*", escape_path_segment(route.model) + version);
}

std::string unescape(std::string_view text) {
  std::string plain;
  for (std::size_t at = 0; at < text.size(); ++at) {
    std::optional<std::uint8_t> escaped;
    if (text[at] == '%' && at + 2 < text.size())
      escaped = parse_number<std::uint8_t>(text.substr(at + 1, 2), 16);
    if (escaped) {
      plain += static_cast<char>(*escaped);
      at += 2;
    } else {
      plain += text[at];
    }
  }
  return plain;
}

std::string escape_path_segment(std::string_view text) {
  std::string escaped;
  for (const unsigned char byte : text) {
    const bool unreserved =
        std::isalnum(byte) != 0 || byte == '-' || byte == '.' || byte == '_' || byte == '~';
    if (unreserved) {
      escaped += static_cast<char>(byte);
    } else {
      escaped += fmt::format("%{:02X}", byte);
    }
  }
  return escaped;
}

}  // namespace oipcheck
