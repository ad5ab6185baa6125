#include "backends/runtimes/onnx_providers.h"

#include <algorithm>
#include <filesystem>

#include "backends/tensor/text.h"

namespace oipcheck::backends {
namespace {

std::string_view full_name_of(std::string_view provider) {
  if (provider.starts_with("trt")) return kTensorRtProvider;
  return provider == "gpu" ? kCudaProvider : "CPUExecutionProvider";
}

// TF32 would round the inputs of a product to 10 bits, which is too rough for expected values.
OnnxProvider cuda_provider(const RuntimeOptions& options) {
  return {kCudaProvider, {{"device_id", std::to_string(options.device_id)}, {"use_tf32", "0"}}};
}

OnnxProvider tensor_rt_provider(const RuntimeOptions& options) {
  OnnxProvider provider{kTensorRtProvider, {{"device_id", std::to_string(options.device_id)}}};
  if (options.provider == "trt16") provider.settings["trt_fp16_enable"] = "1";
  if (options.provider == "trt8") provider.settings["trt_int8_enable"] = "1";
  // The provider joins this to the folder of its engines, which leaves an absolute path as it is.
  if (options.provider == "trt8" && !options.calibration_table.empty())
    provider.settings["trt_int8_calibration_table_name"] =
        std::filesystem::absolute(options.calibration_table);
  if (!options.engine_cache.empty()) {
    provider.settings["trt_engine_cache_enable"] = "1";
    provider.settings["trt_engine_cache_path"] = options.engine_cache;
  }
  return provider;
}

}  // namespace

Result<std::vector<OnnxProvider>> choose_providers(const RuntimeOptions& options,
                                                   std::span<const std::string> available) {
  const std::string_view wanted = full_name_of(options.provider);
  if (std::ranges::count(available, wanted) == 0) {
    std::vector<std::string> usable;
    for (const std::string_view other : kProviders) {
      if (std::ranges::count(available, full_name_of(other)) > 0) usable.emplace_back(other);
    }
    return invalid_argument(
        "this ONNX Runtime lacks the provider {} ({}); it has {} ({}). --onnx-library names another build",
        options.provider, wanted, join(usable, ", "), join(available, ", "));
  }
  std::vector<OnnxProvider> providers;
  if (wanted == kTensorRtProvider) providers.push_back(tensor_rt_provider(options));
  const bool wants_a_gpu = wanted == kTensorRtProvider || wanted == kCudaProvider;
  if (wants_a_gpu && std::ranges::count(available, kCudaProvider) > 0)
    providers.push_back(cuda_provider(options));
  return providers;
}

}  // namespace oipcheck::backends
