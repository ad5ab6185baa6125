#pragma once

#include <span>
#include <vector>

#include "backends/codecs/npy.h"

// NumPy's .npz: a zip archive of .npy files.
namespace oipcheck {

// In the archive's order, less ".npy".
Result<std::vector<std::string>> list_npz(std::string_view file);

// One array, under its name.
Result<Tensor> decode_npz(std::string_view file, const std::string& name, Padding padding = Padding::kDrop);

// As numpy.savez_compressed.
Result<std::string> encode_npz(std::span<const Tensor> tensors);

}  // namespace oipcheck
