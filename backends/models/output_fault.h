#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "backends/tensor/tensor.h"

namespace oipcheck::backends {

// What a faulty model does to one of its batched outputs or states, in this order.
struct OutputFault {
  std::string output;
  std::int64_t add_rows = 0;   // Zeros. A negative count drops rows from the end. The shape follows.
  std::int64_t add_bytes = 0;  // The same, but the shape stays.
  std::optional<Shape> shape;  // Claimed in place of the true one.
};

// An error says why the tensor has no room for the fault, and leaves it as it was.
Status apply_fault(const OutputFault& fault, Tensor& tensor);

}  // namespace oipcheck::backends
