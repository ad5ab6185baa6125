#include "backends/runtimes/onnx_providers.h"

#include <algorithm>

#include "backends/tensor/text.h"

namespace oipcheck::backends {
namespace {

std::string_view full_name_of(std::string_view provider) {
  if (provider.starts_with("trt")) return kTensorRtProvider;
  return provider == "gpu" ? kCudaProvider : "CPUExecutionProvider";
}

}  // namespace

Result<OnnxProvider> choose_provider(const RuntimeOptions& options, std::span<const std::string> available) {
  OnnxProvider provider{full_name_of(options.provider)};
  if (std::ranges::count(available, provider.name) == 0) {
    std::vector<std::string> usable;
    for (const std::string_view other : kProviders) {
      if (std::ranges::count(available, full_name_of(other)) > 0) usable.emplace_back(other);
    }
    return invalid_argument(
        "this ONNX Runtime lacks the provider {} ({}); it has {} ({}). --onnx-library names another build",
        options.provider, provider.name, join(usable, ", "), join(available, ", "));
  }
  if (provider.name == kCudaProvider || provider.name == kTensorRtProvider)
    provider.settings["device_id"] = std::to_string(options.device_id);
  if (options.provider == "trt16") provider.settings["trt_fp16_enable"] = "1";
  if (options.provider == "trt8") provider.settings["trt_int8_enable"] = "1";
  if (provider.name == kTensorRtProvider && !options.engine_cache.empty()) {
    provider.settings["trt_engine_cache_enable"] = "1";
    provider.settings["trt_engine_cache_path"] = options.engine_cache;
  }
  return provider;
}

}  // namespace oipcheck::backends
