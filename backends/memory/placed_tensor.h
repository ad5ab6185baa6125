#pragma once

#include <string>

#include "backends/memory/device.h"
#include "backends/tensor/tensor.h"

// Tensors whose bytes may be in any kind of memory.
namespace oipcheck::backends {

struct TensorView {
  std::string name;
  DataType datatype = DataType::kFp32;
  Shape shape;
  ConstView memory;
};

struct PlacedTensor {
  std::string name;
  DataType datatype = DataType::kFp32;
  Shape shape;
  Buffer buffer;

  TensorView view() const { return {name, datatype, shape, buffer.view()}; }
};

// In CPU memory the result takes over the bytes, with no copy.
Result<Buffer> place_bytes(Device& device, std::string bytes, Location location);
Result<PlacedTensor> place(Device& device, Tensor tensor, Location location);

Result<Tensor> fetch(Device& device, const TensorView& tensor);

// These do the same for many, with one wait for all.
Result<std::vector<Buffer>> place_all(Device& device, std::vector<std::pair<std::string, Location>> pieces);
Result<std::vector<Tensor>> fetch_all(Device& device, std::span<const PlacedTensor> tensors);

}  // namespace oipcheck::backends
