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

Result<std::vector<Buffer>> place_all(Device& device, std::vector<std::pair<std::string, Location>> pieces) {
  std::vector<Buffer> buffers;
  std::vector<Copy> copies;
  for (auto& [bytes, location] : pieces) {
    if (location == kCpu) {
      OIP_ASSIGN(buffers.emplace_back(), place_bytes(device, std::move(bytes), kCpu));
      continue;
    }
    OIP_ASSIGN(buffers.emplace_back(), device.allocate(location, bytes.size()));
    copies.push_back({view_of(bytes), buffers.back().view()});
  }
  OIP_TRY(copy_now(device, copies));
  return buffers;
}

Result<std::vector<Tensor>> fetch_all(Device& device, std::span<const PlacedTensor> tensors) {
  std::vector<Tensor> fetched(tensors.size());
  std::vector<Copy> copies;
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    const View memory = tensors[i].buffer.view();
    fetched[i] = {tensors[i].name, tensors[i].datatype, tensors[i].shape, std::string(memory.size, '\0')};
    copies.push_back({memory, writable_view_of(fetched[i].bytes)});
  }
  OIP_TRY(copy_now(device, copies));
  return fetched;
}

}  // namespace oipcheck::backends
