// This header serves a model.py, as Triton's Python backend does.
#pragma once

#include <chrono>
#include <optional>

#include "backends/models/model_config.h"
#include "backends/models/model_file.h"

namespace oipcheck::backends {

inline constexpr std::string_view kPythonBackend = "python";

struct PythonOptions {
  std::string interpreter;  // Without one, no code runs.
  // A model may leave a request without a response for so long.
  std::chrono::milliseconds patience = std::chrono::seconds(30);
  // If this socket is set, no interpreter is started. The process at its other end runs the code, as
  // python/oipcheck_models/host.py describes.
  std::optional<int> host_socket;

  // Importing a model and initializing it may take much longer, since that loads its weights.
  std::chrono::milliseconds start_limit() const { return 10 * patience; }
};

// With an interpreter, this imports the file, and lets it complete the configuration. Without one, the result
// makes its outputs up. The file lies in the folder of a version, below that of its model.
Result<std::shared_ptr<const ModelFile>> open_python(inference::ModelConfig& config, const std::string& path,
                                                     const PythonOptions& options);

// Whether the model would be computed if there were an interpreter.
inline bool needs_python(const ModelSpec& spec) {
  return spec.file && spec.file->facts().is_python && !spec.file->facts().computes && !spec.stubs;
}

}  // namespace oipcheck::backends
