#include "backends/memory/launch_copy_kernel.h"

namespace oipcheck::backends {
namespace {

// Without __grid_constant__, each thread could get its own copy of the table in local memory.
__global__ void __launch_bounds__(kKernelThreads) copy_kernel(const __grid_constant__ CopyTable table) {
  copy_tile(table, blockIdx.x, threadIdx.x);
}

}  // namespace

cudaError_t load_copy_kernel() {
  cudaFuncAttributes attributes;
  return cudaFuncGetAttributes(&attributes, copy_kernel);
}

// Not <<<...>>>, whose result would have to come from cudaGetLastError() and could be another call's.
cudaError_t launch_copy_kernel(const CopyTable& table, cudaStream_t stream) {
  void* arguments[]{const_cast<CopyTable*>(&table)};
  return cudaLaunchKernel(copy_kernel, table.tile_count(), kKernelThreads, arguments, 0, stream);
}

}  // namespace oipcheck::backends
