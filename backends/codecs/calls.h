#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

// The protocol's six calls, and how each transport names them.
namespace oipcheck {

enum class Action : std::uint8_t { kLive, kReady, kModelReady, kServerMetadata, kModelMetadata, kInfer };

// In the order of Action.
inline constexpr std::array<std::string_view, 6> kGrpcMethods{
    "ServerLive", "ServerReady", "ModelReady", "ServerMetadata", "ModelMetadata", "ModelInfer"};

inline std::string_view grpc_method_of(Action action) {
  return kGrpcMethods.at(static_cast<std::size_t>(action));
}
inline std::string_view http_method_of(Action action) { return action == Action::kInfer ? "POST" : "GET"; }
inline bool is_health(Action action) { return action <= Action::kModelReady; }

struct Route {
  Action action = Action::kLive;
  std::string model;
  std::string version;
};

std::optional<Action> find_grpc_action(std::string_view method);

// `target` is still percent-encoded, and may have a query.
std::optional<Route> find_route(std::string_view target);

std::string path_of(const Route& route);
std::string escape_path_segment(std::string_view text);

}  // namespace oipcheck
