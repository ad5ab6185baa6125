#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

// This header lists the protocol's six calls and those of Triton's extensions, and how each transport names
// them.
namespace oipcheck {

// A call, whichever transport carries it.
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
  kTraceSetting,
  kLogSettings,
  kGenerate,
  kGenerateStream,
  kInferEvents,  // This is MLServer's `infer_stream`.
  kCount,        // This is no call. It lets the compiler check that each call has its row in calls.cc.
};

inline constexpr std::array kCoreActions{Action::kLive,           Action::kReady,         Action::kModelReady,
                                         Action::kServerMetadata, Action::kModelMetadata, Action::kInfer};

// Returns a name for people, such as "infer" or "model_ready".
std::string_view name_of(Action action);

// Returns the method's name without its service, such as "ModelInfer", or nothing for a call that gRPC lacks.
std::string_view grpc_method_of(Action action);

// Returns "GET" or "POST", or nothing for a call that REST lacks.
std::string_view http_method_of(Action action);

// The calls on settings also take GET, which only reads them.
bool takes_http_method(Action action, std::string_view method);

// Whether the call asks if the server or a model is live or ready.
bool is_health(Action action);

// Whether the call is one of Triton's additions to the protocol.
bool is_extension(Action action);

// Whether the call runs a model.
bool is_inference(Action action);

// Whether the call has Triton's flat JSON in the place of tensors.
inline bool is_generation(Action action) {
  return action == Action::kGenerate || action == Action::kGenerateStream;
}

// Whether the reply is a stream of server-sent events.
inline bool sends_events(Action action) {
  return action == Action::kGenerateStream || action == Action::kInferEvents;
}

inline bool is_about_settings(Action action) {
  return action == Action::kTraceSetting || action == Action::kLogSettings;
}

// A call, with the names that REST puts into its path.
struct Route {
  Action action = Action::kLive;
  std::string model;  // For the calls on shared memory, this names a region.
  std::string version;
};

// `method` is a name without its service.
std::optional<Action> find_grpc_action(std::string_view method);

// `target` is still percent-encoded, and may have a query.
std::optional<Route> find_route(std::string_view target);

// Returns the percent-encoded path, from "/v2" on.
std::string path_of(const Route& route);

// Percent-encodes every byte that is not unreserved in a URL.
std::string escape_path_segment(std::string_view text);

// Undoes percent-encoding. A % that two hex digits do not follow stays as it is.
std::string unescape(std::string_view text);

}  // namespace oipcheck
