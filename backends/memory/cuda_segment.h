#pragma once

#include "backends/memory/shared_segment.h"

// A CUDA segment is GPU memory that is shared through CUDA's handles for IPC.
namespace oipcheck::backends {

SegmentResult create_cuda_segment(std::size_t size_bytes);
// CUDA does not let a process open a handle of its own. The handle has the right size.
SegmentResult open_cuda_segment(const std::string& handle, int gpu);

}  // namespace oipcheck::backends
