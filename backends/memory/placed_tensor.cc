#include "backends/memory/placed_tensor.h"

namespace oipcheck::backends {

Result<Buffer> place_bytes(Device& device, std::string bytes, Location location) {
  if (location == kCpu) {
    const auto kept = std::make_shared<std::string>(std::move(bytes));
    return Buffer(writable_view_of(*kept), [kept] {});
  }
  OIP_ASSIGN(Buffer buffer, device.allocate(location, bytes.size()));
  OIP_TRY(copy_now(device, view_of(bytes), buffer.view()));
  return buffer;
}

Result<PlacedTensor> place(Device& device, Tensor tensor, Location location) {
  OIP_ASSIGN(Buffer buffer, place_bytes(device, std::move(tensor.bytes), location));
  return PlacedTensor{std::move(tensor.name), tensor.datatype, std::move(tensor.shape), std::move(buffer)};
}

Result<Tensor> fetch(Device& device, const TensorView& tensor) {
  Tensor fetched{tensor.name, tensor.datatype, tensor.shape, std::string(tensor.memory.size, '\0')};
  OIP_TRY(copy_now(device, tensor.memory, writable_view_of(fetched.bytes)));
  return fetched;
}

}  // namespace oipcheck::backends
