#pragma once

#include <memory>

#include "backends/memory/device.h"

namespace oipcheck::backends {

// A device with kMaxGpus simulated GPUs that is stricter than CUDA. Touching its GPU memory from the host
// is a segmentation fault, a queued copy runs only in a wait that covers it, and new, freed and recycled
// memory is poisoned. docs/memory.md lists what audit() reports.
std::unique_ptr<Device> make_simulated_device();

}  // namespace oipcheck::backends
