#pragma once

#include <memory>
#include <span>

#include "backends/runtimes/runtime_options.h"
#include "backends/tensor/tensor.h"

// This header is all that the program sees of ONNX Runtime, which is loaded at run time.
namespace oipcheck::backends {

// ONNX's number for each datatype, in the order of DataType.
inline constexpr std::array kOnnxElementTypes{9, 2, 4, 12, 13, 3, 5, 6, 7, 10, 1, 11, 8, 16};

inline std::optional<DataType> datatype_of_onnx(int element_type) {
  const auto* const found = std::ranges::find(kOnnxElementTypes, element_type);
  if (found == kOnnxElementTypes.end()) return std::nullopt;
  return kDataTypes.at(found - kOnnxElementTypes.begin());
}

// A model that ONNX Runtime has loaded. Thread-safe.
class OnnxSession {
 public:
  virtual ~OnnxSession() = default;
  virtual Result<std::vector<Tensor>> run(std::span<Tensor> inputs, std::span<const std::string> outputs) = 0;
  virtual Result<Shape> output_shape(const std::string& name) const = 0;
};

Result<std::string> onnx_runtime_version();

// Loads the library, once for the process, and looks for the provider. Unimplemented if no library was named
// and none is found.
Status check_onnx_runtime(const RuntimeOptions& options);

Result<std::unique_ptr<OnnxSession>> start_onnx_session(const ModelSource& source,
                                                        const RuntimeOptions& options);

}  // namespace oipcheck::backends
