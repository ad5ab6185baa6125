// This is libcuda.so.1. It has only the functions with which a user of the driver starts. They tell the
// stand-in, and fail as those of NVIDIA's stub library do.
#include "backends/cudart/cuda_types.h"

// NOLINTBEGIN(readability-identifier-naming)
extern "C" void oipcheck_refuse_driver();

namespace {

int refuse() {
  constexpr int kStubLibrary = 34;
  oipcheck_refuse_driver();
  return kStubLibrary;
}

}  // namespace

OIP_CUDA_API int cuInit() { return refuse(); }
OIP_CUDA_API int cuDriverGetVersion() { return refuse(); }
OIP_CUDA_API int cuGetProcAddress() { return refuse(); }
OIP_CUDA_API int cuGetProcAddress_v2() { return refuse(); }
// NOLINTEND(readability-identifier-naming)
