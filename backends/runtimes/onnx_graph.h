// What oipcheck looks for in all the graphs of an ONNX model, including those of its branches and functions.
#pragma once

#include <optional>
#include <set>
#include <string>

#include "oip_model_files.pb.h"

namespace oipcheck::backends {

// The files that hold its weights, relative to its own folder.
std::set<std::string> weight_files_of(const files::OnnxModel& model);

// The onnx package stamps a model with its newest opset, which ONNX Runtime learns only months later. This is
// the file of the same model with the opset before that, unless one of its operators means something else
// there.
std::optional<std::string> with_previous_opset(files::OnnxModel model);

}  // namespace oipcheck::backends
