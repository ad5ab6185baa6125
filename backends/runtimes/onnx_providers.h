#pragma once

#include <map>
#include <span>

#include "backends/runtimes/runtime_options.h"

namespace oipcheck::backends {

inline constexpr std::string_view kCudaProvider = "CUDAExecutionProvider";
inline constexpr std::string_view kTensorRtProvider = "TensorrtExecutionProvider";

// In ONNX Runtime's own words.
struct OnnxProvider {
  std::string_view name;
  std::map<std::string, std::string> settings;
};

// Fails unless the library has it.
Result<OnnxProvider> choose_provider(const RuntimeOptions& options, std::span<const std::string> available);

}  // namespace oipcheck::backends
