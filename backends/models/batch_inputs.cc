#include "backends/models/batch_inputs.h"

#include <numeric>

namespace oipcheck::backends {
namespace {

using enum BatchInputKind;

Tensor derive(const BatchInputSpec& wanted, bool batched, std::span<const ModelRequest> batch) {
  std::vector<std::int64_t> values;
  if (wanted.kind == kSumsFromZero) values.push_back(0);
  std::int64_t rows = 0;
  for (const ModelRequest& request : batch) {
    const InputView* source = find_named(request.inputs, wanted.source);
    rows += request.rows;
    if (wanted.kind != kItemShapes && wanted.kind != kItemShapesFlat) {
      values.push_back(source == nullptr ? 0 : static_cast<std::int64_t>(*element_count(source->shape)));
      continue;
    }
    for (std::int64_t row = 0; source != nullptr && row < request.rows; ++row)
      values.insert(values.end(), source->shape.begin() + (batched ? 1 : 0), source->shape.end());
  }
  if (wanted.kind == kSums || wanted.kind == kSumsFromZero)
    std::partial_sum(values.begin(), values.end(), values.begin());
  // For this kind, only the shape counts.
  if (wanted.kind == kMaxCountAsShape) values.assign(std::ranges::max(values), 0);

  const std::int64_t count = std::ssize(values);
  Tensor tensor{wanted.name, wanted.datatype,
                wanted.kind == kItemShapes ? Shape{rows, count / rows} : Shape{count}};
  for (const std::int64_t value : values) {
    if (wanted.datatype == DataType::kFp32) {
      store(static_cast<float>(value), tensor.bytes);
    } else {
      store(static_cast<std::int32_t>(value), tensor.bytes);
    }
  }
  return tensor;
}

}  // namespace

std::vector<Tensor> derive_batch_inputs(const ModelSpec& spec, std::span<const ModelRequest> batch) {
  std::vector<Tensor> tensors;
  tensors.reserve(spec.batch_inputs.size());
  for (const BatchInputSpec& wanted : spec.batch_inputs)
    tensors.push_back(derive(wanted, spec.batched(), batch));
  return tensors;
}

}  // namespace oipcheck::backends
