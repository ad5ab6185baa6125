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

Status copy_now(Device& device, ConstView from, View to) {
  if (!involves_gpu(from.location, to.location) && from.size == to.size) {
    std::copy_n(from.data, from.size, to.data);
    return {};
  }
  const auto stream = device.create_stream();
  OIP_TRY(stream->copy(from, to));
  return stream->wait();
}

Result<Buffer> allocate_cpu(std::size_t size_bytes) {
  char* const data = new (std::nothrow) char[size_bytes];
  if (data == nullptr) return internal_error("cannot allocate {} bytes of host memory", size_bytes);
  return Buffer({data, size_bytes, kCpu}, [data] { delete[] data; });
}

}  // namespace oipcheck::backends
