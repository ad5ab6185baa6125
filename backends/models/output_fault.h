#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "backends/tensor/tensor.h"

namespace oipcheck::backends {

// An OutputFault is what a faulty model does to one of its batched outputs or states. Its parts apply in
// order.
struct OutputFault {
  std::string output;
  std::int64_t add_rows =
      0;  // Adds rows of zeros, or drops rows from the end if negative. The shape follows.
  std::int64_t add_bytes = 0;  // Adds or drops bytes likewise, but the shape stays.
  std::optional<Shape> shape;  // This shape is claimed in place of the true one.
};

// An error says why the tensor has no room for the fault, and leaves it as it was.
Status apply_fault(const OutputFault& fault, Tensor& tensor);

}  // namespace oipcheck::backends
