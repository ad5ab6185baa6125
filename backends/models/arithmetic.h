#pragma once

#include <cstdint>

#include "backends/tensor/tensor.h"

// These functions are the arithmetic on tensors that the built-in backends share.
namespace oipcheck::backends {

enum class Operation : std::uint8_t { kAdd, kSubtract };

// Works element by element, on tensors of one datatype and shape; the result has no name. Integers wrap and
// floats round once. Adding BYTES joins them. BOOL is refused.
Result<Tensor> combine(Operation operation, const Tensor& left, const Tensor& right);

// Repeats `tensor` along its axes of size 1 until it has `shape`, which must be of the same rank.
Result<Tensor> broadcast(Tensor tensor, const Shape& shape);

// Joins two tensors along their last axis.
Result<Tensor> concatenate(const Tensor& left, const Tensor& right);

}  // namespace oipcheck::backends
