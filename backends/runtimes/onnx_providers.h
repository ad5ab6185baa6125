#pragma once

#include <map>
#include <span>

#include "backends/runtimes/runtime_options.h"

// An execution provider is the part of ONNX Runtime that runs a model on one kind of hardware.
namespace oipcheck::backends {

inline constexpr std::string_view kCudaProvider = "CUDAExecutionProvider";
inline constexpr std::string_view kTensorRtProvider = "TensorrtExecutionProvider";

// The name and the settings are in ONNX Runtime's own words.
struct OnnxProvider {
  std::string_view name;
  std::map<std::string, std::string> settings;
};

// Returns the providers in the order in which they are offered each part of a graph. The CPU takes what is
// left. Fails unless the one that the options ask for is among the available ones.
Result<std::vector<OnnxProvider>> choose_providers(const RuntimeOptions& options,
                                                   std::span<const std::string> available);

}  // namespace oipcheck::backends
