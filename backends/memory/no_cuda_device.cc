#include "backends/memory/cuda_device.h"

namespace oipcheck::backends {

Result<std::unique_ptr<Device>> make_cuda_device() {
  return unavailable("no GPU: this oipcheck was built without the CUDA toolkit");
}

Result<std::string> first_gpu_name() { return make_cuda_device().status(); }

}  // namespace oipcheck::backends
