#include "backends/memory/recycling_device.h"

namespace oipcheck::backends {

RecyclingDevice::RecyclingDevice(Device& inner, std::size_t kept_bytes) : DeviceWrapper(inner) {
  for (int gpu = 0; gpu < inner.gpu_count(); ++gpu)
    pools_.emplace_back(inner, Location{MemoryType::kGpu, gpu}, kept_bytes);
  pools_.emplace_back(inner, kPinned, kept_bytes);
}

std::vector<std::string> RecyclingDevice::audit() {
  for (BlockPool& pool : pools_) pool.trim();
  return DeviceWrapper::audit();
}

Result<Buffer> RecyclingDevice::allocate_block(Location location, std::size_t size_bytes) {
  if (location != kCpu) {
    BlockPool& pool = location.on_gpu() ? pools_.at(location.gpu) : pools_.back();
    if (auto block = pool.acquire(size_bytes)) return *std::move(block);
    // The kept blocks may be what leaves the device no room.
    pool.trim();
  }
  return DeviceWrapper::allocate_block(location, size_bytes);
}

}  // namespace oipcheck::backends
