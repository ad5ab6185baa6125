#pragma once

#include "backends/memory/device.h"

namespace oipcheck::backends {

// Returns the CUDA device on the stand-in for the CUDA runtime, so that its code and its compiled kernel run
// with no GPU. The program's own CUDA code is tied to NVIDIA's static runtime, so the same objects are linked
// again into a library that uses a dynamic one. The variable OIPCHECK_CUDA_DEVICE_LIBRARY names another such
// library, which is how the tests try broken variants.
Result<std::unique_ptr<Device>> make_stand_in_device();

// That library exports such a function.
using MakeCudaDevice = void(std::unique_ptr<Device>& device, Status& status);

}  // namespace oipcheck::backends
