#pragma once

#include <memory>

#include "backends/memory/device.h"

namespace oipcheck {

inline constexpr char kFreshPoison = '\xcd';
inline constexpr char kFreedPoison = '\xdd';

// A device with kMaxGpus simulated GPUs that is stricter than CUDA. Touching its GPU memory from the host
// is a segmentation fault, queued copies run only in wait(), and new and freed memory is poisoned.
// audit() reports a buffer freed under a queued copy, a stream dropped with copies queued, and leaks.
std::unique_ptr<Device> make_simulated_device();

}  // namespace oipcheck
