#pragma once

#include <span>
#include <vector>

#include "backends/codecs/npy.h"

// These functions read and write NumPy's .npz files, which are zip archives of .npy files.
namespace oipcheck {

// Returns the names of the arrays in the archive's order, without ".npy".
Result<std::vector<std::string>> list_npz(std::string_view file);

// Reads one array into a tensor of the same name.
Result<Tensor> decode_npz(std::string_view file, const std::string& name, Padding padding = Padding::kDrop);

// Writes a compressed archive, as numpy.savez_compressed does.
Result<std::string> encode_npz(std::span<const Tensor> tensors);

}  // namespace oipcheck
