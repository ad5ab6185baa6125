// This is libcudart.so.12 or libcudart.so.13. It has that version's name, and takes all other functions from
// the stand-in, which it links to. So a process that has both versions has one simulation.
#include "backends/cudart/cuda_types.h"

#ifndef OIPCHECK_CUDART_MAJOR
#define OIPCHECK_CUDART_MAJOR 13
#endif

// NOLINTNEXTLINE(readability-identifier-naming)
OIP_CUDA_API oipcheck::backends::cudart::Error cudaRuntimeGetVersion(int* version) {
  using oipcheck::backends::cudart::Error;
  if (version == nullptr) return Error::kInvalidValue;
  *version = OIPCHECK_CUDART_MAJOR * 1000;
  return Error::kSuccess;
}
