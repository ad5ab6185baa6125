#include <filesystem>

#include "backends/memory/cuda_device.h"
#include "backends/runtimes/onnx_session.h"
#include "backends/system/companions.h"
#include "backends/tensor/text.h"
#include "harness/cli/commands.h"

namespace oipcheck::harness {
namespace {

std::string presence(const Result<std::string>& part) {
  if (part.ok()) return "yes, " + *part;
  return fmt::format("no ({})", part.status().message());
}

Result<std::string> find_companion(std::string_view name) {
  const std::string path = companion_path(name);
  if (std::error_code error; !std::filesystem::exists(path, error))
    return not_found("{} is missing", printable(path));
  return printable(path);
}

}  // namespace

std::string version_text() {
  return fmt::format(
      "oipcheck {}\nCUDA device: {}\nGPU: {}\nONNX Runtime: {}\ntokenizers: {}\nbackend host: {}",
      OIPCHECK_VERSION, OIPCHECK_HAS_CUDA ? "yes" : "no", presence(backends::first_gpu_name()),
      presence(backends::onnx_runtime_version()), presence(find_companion("oipcheck-tokenizer")),
      presence(find_companion("libtritonserver.so")));
}

}  // namespace oipcheck::harness
