#pragma once

#include "backends/tensor/tensor.h"
#include "backends/tensor/text.h"

// These are the names and parameters of Triton's extensions.
namespace oipcheck {

inline constexpr std::string_view kClassificationExtension = "classification";
inline constexpr std::string_view kSequenceExtension = "sequence";
inline constexpr std::string_view kStringSequenceExtension = "sequence(string_id)";
inline constexpr std::string_view kScheduleExtension = "schedule_policy";
inline constexpr std::string_view kConfigExtension = "model_configuration";
inline constexpr std::string_view kStatisticsExtension = "statistics";
inline constexpr std::string_view kRepositoryExtension = "model_repository";
inline constexpr std::string_view kUnloadDependentsExtension = "model_repository(unload_dependents)";
inline constexpr std::string_view kTraceExtension = "trace";
inline constexpr std::string_view kLoggingExtension = "logging";
inline constexpr std::string_view kSystemMemoryExtension = "system_shared_memory";
inline constexpr std::string_view kCudaMemoryExtension = "cuda_shared_memory";

inline constexpr const char* kClassCount = "classification";
inline constexpr const char* kPriority = "priority";
inline constexpr const char* kQueueTimeout = "timeout";
inline constexpr const char* kRegionName = "shared_memory_region";
inline constexpr const char* kRegionOffset = "shared_memory_offset";
inline constexpr const char* kRegionBytes = "shared_memory_byte_size";
inline constexpr const char* kFinalResponse = "triton_final_response";
inline constexpr const char* kWantsEmptyFinal = "triton_enable_empty_final_response";
inline constexpr const char* kUnloadDependents = "unload_dependents";
inline constexpr const char* kConfigOverride = "config";
inline constexpr std::string_view kFileOverridePrefix = "file:";

// One element of an output that was asked for as a classification, such as "0.93:7:cat".
struct ScoredClass {
  double score = 0;
  std::string_view identity;  // This is the index, and the label if there is one.
};

inline std::optional<ScoredClass> parse_class(std::string_view element) {
  const std::size_t colon = element.find(':');
  if (colon == std::string_view::npos) return std::nullopt;
  const std::string_view identity = element.substr(colon + 1);
  const std::optional<double> score = parse_number<double>(element.substr(0, colon));
  if (!score || !parse_number<std::size_t>(identity.substr(0, identity.find(':')))) return std::nullopt;
  return ScoredClass{*score, identity};
}

// A tensor in shared memory travels without its bytes.
inline bool in_shared_memory(const Tensor& tensor) { return tensor.parameters.contains(kRegionName); }

// A reply does not name an output's region: Triton's C++ client fails on any parameter but a binary size.
// So such an output is marked with the empty name, which is not sent.
inline void mark_as_shared(Tensor& output) { output.parameters.emplace(kRegionName, std::string()); }

inline Parameters parameters_to_send(const Tensor& tensor) {
  Parameters parameters = tensor.parameters;
  if (const auto region = parameters.find(kRegionName);
      region != parameters.end() && region->second == Parameter(std::string()))
    parameters.erase(region);
  return parameters;
}

// Returns false if the parameter is absent.
inline Result<bool> flag_parameter(const Parameters& parameters, std::string_view name) {
  const auto found = parameters.find(name);
  if (found == parameters.end()) return false;
  if (const bool* flag = std::get_if<bool>(&found->second)) return *flag;
  return invalid_argument("parameter '{}' must be a boolean, not {}", name, describe(found->second))
      .because(Cause::kMalformedField);
}

// Whether the parameter is there, and true.
inline bool has_flag(const Parameters& parameters, std::string_view name) {
  const auto found = parameters.find(name);
  return found != parameters.end() && found->second == Parameter(true);
}

// Returns zero if the parameter is absent.
inline Result<std::uint64_t> count_parameter(const Parameters& parameters, std::string_view name) {
  const auto found = parameters.find(name);
  if (found == parameters.end()) return std::uint64_t{0};
  if (const auto* large = std::get_if<std::uint64_t>(&found->second)) return *large;
  if (const auto* small = std::get_if<std::int64_t>(&found->second); small != nullptr && *small >= 0)
    return static_cast<std::uint64_t>(*small);
  return invalid_argument("parameter '{}' must be an unsigned integer, not {}", name, describe(found->second))
      .because(Cause::kMalformedField);
}

}  // namespace oipcheck
