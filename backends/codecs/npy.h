#pragma once

#include <string_view>

#include "backends/tensor/tensor.h"

// These functions read and write NumPy's .npy files, each of which holds one array.
namespace oipcheck {

// Says what becomes of the NULs that fill up an `S` string.
enum class Padding : std::uint8_t { kDrop, kKeepAndPack };

bool starts_like_npy(std::string_view file);

// Reads the contents of a NumPy .npy file (versions 1 to 3, either byte order, C or Fortran order) into a
// tensor with no name. `S` and `U` strings become BYTES, less their padding, as NumPy itself shows them.
Result<Tensor> decode_npy(std::string_view file, Padding padding = Padding::kDrop);

// Returns the bytes that numpy.save writes. BYTES become an `S` array. Fails where NumPy would read back
// another value.
Result<std::string> encode_npy(const Tensor& tensor);

}  // namespace oipcheck
