#pragma once

#include <string_view>

#include "backends/tensor/tensor.h"

namespace oipcheck {

// Reads the contents of a NumPy .npy file (versions 1 to 3, either byte order, C or Fortran order) into a
// tensor with no name. `S` and `U` strings become BYTES, less their padding, as NumPy itself shows them.
Result<Tensor> decode_npy(std::string_view file);

}  // namespace oipcheck
