#pragma once

#include <span>

#include "backends/tensor/tensor.h"

// This header reorders the axes of a tensor.
namespace oipcheck {

// As in NumPy's transpose, axis i of the result is axis `axes[i]` of the tensor.
Result<Tensor> transpose(const Tensor& tensor, std::span<const std::int64_t> axes);

}  // namespace oipcheck
