#include "backends/runtimes/onnx_session.h"

namespace oipcheck::backends {

Status check_onnx_runtime(const RuntimeOptions& /*options*/) {
  return unimplemented("this oipcheck was built without the headers of ONNX Runtime; see docs/models.md");
}

Result<std::string> onnx_runtime_version() { return check_onnx_runtime({}); }

Result<std::unique_ptr<OnnxSession>> start_onnx_session(const ModelSource& /*source*/,
                                                        const RuntimeOptions& options) {
  return check_onnx_runtime(options);
}

}  // namespace oipcheck::backends
