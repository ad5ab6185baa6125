#pragma once

#include <string>
#include <string_view>

#include "backends/tensor/status.h"

// A fat binary is what nvcc puts into a program for one source file: its kernels, as machine code for some
// GPUs and perhaps as PTX. NVIDIA does not document the layout. The one here is that of nvcc 12 and 13.
namespace oipcheck::backends::ptx {

inline constexpr std::size_t kFatBinaryHeaderBytes = 16;

// Returns the size of the whole from its first kFatBinaryHeaderBytes.
Result<std::size_t> fat_binary_size(std::string_view header);

// Returns the PTX for the oldest architecture, which has the plainest instructions. If there is none, the
// error is "not found".
Result<std::string> ptx_in(std::string_view fat_binary);

}  // namespace oipcheck::backends::ptx
