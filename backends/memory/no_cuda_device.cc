#include "backends/memory/cuda_device.h"
#include "backends/memory/shared_segment.h"

namespace oipcheck::backends {

Result<std::unique_ptr<Device>> make_cuda_device() {
  return unavailable("no GPU: this oipcheck was built without the CUDA toolkit");
}

Result<std::string> first_gpu_name() { return make_cuda_device().status(); }

SegmentResult create_cuda_segment(std::size_t /*size_bytes*/) { return make_cuda_device().status(); }

SegmentResult open_cuda_segment(const std::string& /*handle*/, std::int64_t /*gpu*/) {
  return make_cuda_device().status();
}

}  // namespace oipcheck::backends
