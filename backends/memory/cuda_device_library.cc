// This is the entry of the library that stand_in_device.h describes.
#include "backends/memory/cuda_device.h"
#include "backends/memory/stand_in_device.h"

namespace oipcheck::backends {

extern "C" MakeCudaDevice oipcheck_make_cuda_device;

void oipcheck_make_cuda_device(std::unique_ptr<Device>& device, Status& status) {
  Result<std::unique_ptr<Device>> made = make_cuda_device();
  status = made.status();
  if (made.ok()) device = *std::move(made);
}

}  // namespace oipcheck::backends
