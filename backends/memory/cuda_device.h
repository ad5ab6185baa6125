#pragma once

#include <memory>

#include "backends/memory/device.h"

namespace oipcheck::backends {

// The machine's GPUs, or why there are none: no driver, no card, or a build without CUDA.
Result<std::unique_ptr<Device>> make_cuda_device();

// Such as "NVIDIA H100 80GB HBM3".
Result<std::string> first_gpu_name();

}  // namespace oipcheck::backends
