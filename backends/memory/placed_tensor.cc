#include "backends/memory/placed_tensor.h"

namespace oipcheck {

Result<PlacedTensor> place(Device& device, Tensor tensor, Location location) {
  PlacedTensor placed{std::move(tensor.name), tensor.datatype, std::move(tensor.shape)};
  if (location == kCpu) {
    const auto bytes = std::make_shared<std::string>(std::move(tensor.bytes));
    placed.buffer = Buffer(writable_view_of(*bytes), [bytes] {});
    return placed;
  }
  OIP_ASSIGN(placed.buffer, device.allocate(location, tensor.bytes.size()));
  OIP_TRY(copy_now(device, view_of(tensor.bytes), placed.buffer.view()));
  return placed;
}

Result<Tensor> fetch(Device& device, const TensorView& tensor) {
  Tensor fetched{tensor.name, tensor.datatype, tensor.shape, std::string(tensor.memory.size, '\0')};
  OIP_TRY(copy_now(device, tensor.memory, writable_view_of(fetched.bytes)));
  return fetched;
}

}  // namespace oipcheck
