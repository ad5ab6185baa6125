#include "backends/batch/split.h"

#include "backends/tensor/text.h"

namespace oipcheck::backends {
namespace {

// What the tensor has and what each request needs, in rows or in elements.
struct Demand {
  std::string_view unit;
  std::size_t elements_per_unit = 1;
  std::size_t available = 0;
  std::span<const std::int64_t> needed;
};

// The model is at fault, whatever the check that found it would tell a client.
Split fail_all(const Status& error) { return {.error = {Code::kInternal, error.message()}}; }

std::string_view bytes_of(const TensorView& tensor) { return {tensor.memory.data, tensor.memory.size}; }

bool rows_unknown(const Shape& shape) { return !shape.empty() && shape[0] == kAnySize; }

// An element that is cut short counts, and is left for check_layout() to explain.
std::size_t count_elements(const TensorView& tensor) {
  if (tensor.datatype != DataType::kBytes) return tensor.memory.size / element_size(tensor.datatype);
  std::size_t count = 0;
  for (std::size_t at = 0; at + sizeof(std::uint32_t) <= tensor.memory.size; ++count)
    at += sizeof(std::uint32_t) + load<std::uint32_t>(bytes_of(tensor).substr(at));
  return count;
}

// The tensor has passed checked_shape().
Split cut(const TensorView& tensor, const Demand& demand) {
  std::size_t total = 0;
  for (const std::int64_t needed : demand.needed) {
    if (needed < 0 || __builtin_add_overflow(total, needed, &total))
      return fail_all(internal_error("a request of the batch has an impossible size"));
  }
  Split split;
  if (demand.available != total) {
    split.error = internal_error("the model produced {}, but the batch needs {}",
                                 count_of(demand.available, demand.unit), total);
  }
  if (demand.available > total) return split;

  split.slices.reserve(demand.needed.size());
  const std::size_t element_bytes = element_size(tensor.datatype);
  std::size_t reached = 0;
  std::size_t offset = 0;
  for (const std::int64_t needed : demand.needed) {
    reached += needed;
    if (reached > demand.available) break;
    const std::size_t count = needed * demand.elements_per_unit;
    std::size_t size = count * element_bytes;
    if (tensor.datatype == DataType::kBytes) {
      ElementCursor cursor(tensor.datatype, bytes_of(tensor).substr(offset));
      for (std::size_t element = 0; element < count; ++element) cursor.next();
      size = cursor.offset();
    }
    split.slices.push_back({offset, size});
    offset += size;
  }
  return split;
}

}  // namespace

Result<Shape> checked_shape(const TensorView& tensor) {
  Shape shape = tensor.shape;
  if (rows_unknown(shape)) {
    shape[0] = 1;
    OIP_ASSIGN(const std::size_t row_elements, element_count(shape));
    shape[0] = row_elements == 0 ? 0 : static_cast<std::int64_t>(count_elements(tensor) / row_elements);
  }
  const Status status = tensor.datatype == DataType::kBytes
                            ? check_layout(tensor.datatype, shape, bytes_of(tensor))
                            : check_byte_size(tensor.datatype, shape, tensor.memory.size);
  if (!status.ok()) return fail_all(status).error;
  return shape;
}

Split split_by_rows(const TensorView& tensor, std::span<const std::int64_t> rows) {
  const Result<Shape> shape = checked_shape(tensor);
  if (!shape.ok()) return fail_all(shape.status());
  if (shape->empty()) return fail_all(internal_error("a scalar has no rows to split"));
  const std::size_t row_elements = *element_count({shape->begin() + 1, shape->end()});
  // Empty rows cannot be counted, so there are as many as are needed.
  if (row_elements == 0 && rows_unknown(tensor.shape)) return {.slices = std::vector<Slice>(rows.size())};
  return cut(tensor, {"row", row_elements, static_cast<std::size_t>(shape->front()), rows});
}

Split split_by_shapes(const TensorView& tensor, std::span<const Shape> shapes) {
  const Result<Shape> whole = checked_shape(tensor);
  if (!whole.ok()) return fail_all(whole.status());
  std::vector<std::int64_t> needed;
  needed.reserve(shapes.size());
  for (const Shape& shape : shapes) {
    const auto count = element_count(shape);
    if (!count.ok()) return fail_all(count.status());
    needed.push_back(static_cast<std::int64_t>(*count));
  }
  return cut(tensor, {"element", 1, *element_count(*whole), needed});
}

}  // namespace oipcheck::backends
