#pragma once

#include <memory>

#include "backends/memory/device.h"

namespace oipcheck::backends {

// The machine's GPUs, or why there are none: no card, no driver or too old a one, a card that the kernel
// was not built for, or a build without CUDA.
Result<std::unique_ptr<Device>> make_cuda_device();

// Such as "NVIDIA H100 80GB HBM3".
Result<std::string> first_gpu_name();

}  // namespace oipcheck::backends
