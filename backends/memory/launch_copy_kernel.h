#pragma once

#include <cuda_runtime_api.h>

#include "backends/memory/copy_kernel.h"

namespace oipcheck::backends {

// The stream's GPU must be the current one.
cudaError_t launch_copy_kernel(const CopyTable& table, cudaStream_t stream);

}  // namespace oipcheck::backends
