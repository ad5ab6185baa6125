#include "backends/memory/device.h"

#include <algorithm>
#include <new>

#include "backends/tensor/text.h"

namespace oipcheck::backends {

Result<Buffer> Device::allocate(Location location, std::size_t size_bytes) {
  if (location.on_gpu() && (location.gpu < 0 || location.gpu >= gpu_count())) {
    return internal_error("there is no {}: the device has {}", name_of(location),
                          count_of(gpu_count(), "GPU"));
  }
  if (size_bytes == 0) return Buffer({.location = location}, nullptr);
  return allocate_block(location, size_bytes);
}

SegmentResult Device::open_segment(const std::string& handle, std::int64_t gpu) {
  if (handle.size() != kIpcHandleBytes)
    return invalid_argument("raw_handle has {}, not {}", count_of(handle.size(), "byte"), kIpcHandleBytes);
  if (gpu < 0 || gpu >= gpu_count()) return invalid_argument("there is no GPU {}", gpu);
  return open_segment_on(handle, static_cast<int>(gpu));
}

Status copy_now(Device& device, std::span<const Copy> copies) {
  std::unique_ptr<Stream> stream;
  Status status;
  for (const auto& [from, to] : copies) {
    if (!involves_gpu(from.location, to.location) && from.size == to.size) {
      std::copy_n(from.data, from.size, to.data);
      continue;
    }
    if (!stream) stream = device.create_stream();
    status = stream->copy(from, to);
    if (!status.ok()) break;
  }
  // The copies before one that has failed are still queued.
  const Status waited = stream ? stream->wait() : Status();
  return status.ok() ? waited : status;
}

Status copy_now(Device& device, ConstView from, View to) {
  return copy_now(device, std::array{Copy{from, to}});
}

Result<Buffer> allocate_cpu(std::size_t size_bytes) {
  char* const data = new (std::nothrow) char[size_bytes];
  if (data == nullptr) return internal_error("cannot allocate {} bytes of host memory", size_bytes);
  return Buffer({data, size_bytes, kCpu}, [data] { delete[] data; });
}

}  // namespace oipcheck::backends
