#include "backends/models/softmax_backend.h"

#include <cmath>

namespace oipcheck::backends {
namespace {

// The largest value is taken off first, so that no exponential overflows.
void append_scores(std::span<const float> row, float largest, std::string& scores) {
  double sum = 0;
  for (const double value : row) sum += std::exp(value - largest);
  for (const double value : row) store(static_cast<float>(std::exp(value - largest) / sum), scores);
}

}  // namespace

Status complete_softmax(ModelSpec& spec) {
  if (spec.takes_any_tensors()) {
    spec.inputs = {{"INPUT", DataType::kFp32, {kAnySize}}};
    spec.outputs = {{"SCORES", DataType::kFp32, {kAnySize}}, {"CLASS", DataType::kInt32, {1}}};
  }
  const auto is_a_vector_of = [](const TensorSpec& tensor, DataType datatype) {
    return tensor.datatype == datatype && tensor.dims.size() == 1 && !tensor.optional;
  };
  if (spec.inputs.size() != 1 || spec.outputs.size() != 2 ||
      !is_a_vector_of(spec.inputs[0], DataType::kFp32) || !is_a_vector_of(spec.outputs[0], DataType::kFp32) ||
      !is_a_vector_of(spec.outputs[1], DataType::kInt32))
    return invalid_argument(
        "backend softmax needs one FP32 input, an FP32 output and an INT32 output, each with one entry in "
        "dims");
  return {};
}

Responses softmax(const ModelSpec& spec, const InferRequest& request, std::int64_t /*rows*/) {
  const Tensor& input = request.inputs.front();
  if (input.bytes.empty() || input.shape.empty())
    return {invalid_argument("the model needs at least one value in a row")};
  Tensor scores{spec.outputs[0].name, DataType::kFp32, input.shape};
  Tensor classes{spec.outputs[1].name, DataType::kInt32, input.shape};
  classes.shape.back() = 1;
  std::vector<float> row(input.shape.back());
  for (ElementCursor cursor(input); !cursor.done();) {
    for (float& value : row) {
      value = load<float>(cursor.next());
      if (!std::isfinite(value)) return {invalid_argument("the model takes only finite values")};
    }
    const auto largest = std::ranges::max_element(row);
    append_scores(row, *largest, scores.bytes);
    store(static_cast<std::int32_t>(largest - row.begin()), classes.bytes);
  }
  return {InferResponse{.outputs = {std::move(scores), std::move(classes)}}};
}

}  // namespace oipcheck::backends
