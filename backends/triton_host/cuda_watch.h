// These functions join the host to the stand-in for the CUDA runtime, whose reports become breaches.
#pragma once

#include "backends/triton_host/host.h"

namespace oipcheck::backends {

// Puts the stand-in in the place of CUDA if the device is the simulated one. Call it before a library is
// loaded, and without the host's mutex.
Status watch_cuda(const Device& device);

// Returns the byte that fills a backend's new CUDA memory. Hold the host's mutex.
char cuda_poison();

// Ends a buffer's loan with an event such as "was sent". It is a breach if queued work still uses the buffer.
// Hold the host's mutex.
Status end_loan(GuardedBuffer& buffer, CudaMisuse misuse, std::string_view event);

// Reports what the backends have left on the GPUs, once the last of them has ended. Hold the host's mutex.
void audit_cuda();

}  // namespace oipcheck::backends
