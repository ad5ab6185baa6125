#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

// The protocol's six calls and those of Triton's extensions, and how each transport names them.
namespace oipcheck {

enum class Action : std::uint8_t {
  kLive,
  kReady,
  kModelReady,
  kServerMetadata,
  kModelMetadata,
  kInfer,
  kStreamInfer,
  kModelConfig,
  kStatistics,
  kIndex,
  kLoad,
  kUnload,
  kSystemStatus,
  kSystemRegister,
  kSystemUnregister,
  kCudaStatus,
  kCudaRegister,
  kCudaUnregister,
};

inline constexpr std::array kCoreActions{Action::kLive,           Action::kReady,         Action::kModelReady,
                                         Action::kServerMetadata, Action::kModelMetadata, Action::kInfer};

std::string_view grpc_method_of(Action action);
std::string_view http_method_of(Action action);
inline bool is_health(Action action) { return action <= Action::kModelReady; }
inline bool is_extension(Action action) { return action > Action::kInfer; }
inline bool is_inference(Action action) { return action == Action::kInfer || action == Action::kStreamInfer; }

struct Route {
  Action action = Action::kLive;
  std::string model;  // Or a shared memory region.
  std::string version;
};

std::optional<Action> find_grpc_action(std::string_view method);

// `target` is still percent-encoded, and may have a query.
std::optional<Route> find_route(std::string_view target);

std::string path_of(const Route& route);
std::string escape_path_segment(std::string_view text);
std::string unescape(std::string_view text);

}  // namespace oipcheck
