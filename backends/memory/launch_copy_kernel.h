#pragma once

#include <cuda_runtime_api.h>

#include "backends/memory/copy_kernel.h"

namespace oipcheck::backends {

// Fails if the kernel cannot run on the current GPU.
cudaError_t load_copy_kernel();

// The stream's GPU must be the current one.
cudaError_t launch_copy_kernel(const CopyTable& table, cudaStream_t stream);

}  // namespace oipcheck::backends
