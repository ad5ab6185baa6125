#pragma once

#include <memory>

#include "backends/memory/cuda_lanes.h"
#include "backends/memory/host_copier.h"

namespace oipcheck::backends {

// Calls CUDA only once something is queued. All arguments must outlive the stream.
std::unique_ptr<Stream> make_cuda_stream(LanePool& pool, HostCopier& host_copier, CleanupLog& log);

}  // namespace oipcheck::backends
