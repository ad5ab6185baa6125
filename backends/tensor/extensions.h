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
