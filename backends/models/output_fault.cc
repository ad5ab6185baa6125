#include "backends/models/output_fault.h"

#include "backends/tensor/messages.h"
#include "backends/tensor/text.h"

namespace oipcheck::backends {
namespace {

Status add_rows(std::int64_t count, Tensor& tensor) {
  if (tensor.shape.empty() || tensor.shape[0] + count < 0)
    return invalid_argument("its shape is {}", format_shape(tensor.shape));
  Shape added = tensor.shape;
  added[0] = std::max<std::int64_t>(count, 0);
  OIP_ASSIGN(const std::size_t added_bytes, min_byte_size(tensor.datatype, added));
  if (added_bytes > kMaxMessageBytes) return invalid_argument("the rows would take {} bytes", added_bytes);
  tensor.bytes.append(added_bytes, '\0');
  tensor.shape[0] += count;
  OIP_ASSIGN(const std::size_t elements, element_count(tensor.shape));
  ElementCursor cursor(tensor);
  for (std::size_t kept = 0; kept < elements; ++kept) cursor.next();
  tensor.bytes.resize(cursor.offset());
  return {};
}

}  // namespace

Status apply_fault(const OutputFault& fault, Tensor& tensor) {
  Tensor changed = tensor;
  if (fault.add_rows != 0) OIP_TRY(add_rows(fault.add_rows, changed));
  const auto size = static_cast<std::int64_t>(changed.bytes.size()) + fault.add_bytes;
  if (size < 0) return invalid_argument("it has only {}", count_of(changed.bytes.size(), "byte"));
  changed.bytes.resize(size);
  if (fault.shape) changed.shape = *fault.shape;
  tensor = std::move(changed);
  return {};
}

}  // namespace oipcheck::backends
