#pragma once

#include <span>
#include <vector>

#include "backends/memory/placed_tensor.h"

// Where each request's share of a batched tensor lies. A BYTES tensor must be in host memory, since
// its lengths have to be read; any other is not touched. A first size of kAnySize says that the model
// did not count its rows; they are then counted from the tensor's length.
//
// If the tensor is short, the requests that it does not reach fail. If it is long, or its bytes do not
// fit its shape, no share can be trusted and all fail.
namespace oipcheck::backends {

struct Slice {
  std::size_t offset = 0;
  std::size_t size = 0;
};

struct Split {
  std::vector<Slice> slices;  // For the first requests.
  Status error;               // For the rest.
};

// Along the first dimension.
Split split_by_rows(const TensorView& tensor, std::span<const std::int64_t> rows);

// Whatever the tensor's own shape, its elements are dealt out in order.
Split split_by_shapes(const TensorView& tensor, std::span<const Shape> shapes);

// The tensor's shape with its rows counted, if its bytes fit that.
Result<Shape> checked_shape(const TensorView& tensor);

}  // namespace oipcheck::backends
