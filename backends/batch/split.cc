#include "backends/batch/split.h"

#include "backends/tensor/text.h"

namespace oipcheck {
namespace {

// What the tensor has and what each request needs, in rows or in elements.
struct Demand {
  std::string_view unit;
  std::size_t available = 0;
  std::vector<std::size_t> needed;
};

Split fail_all(std::size_t request_count, const Status& error) {
  return Split(request_count, Status(Code::kInternal, error.message()));
}

Status check_source(const TensorView& tensor) {
  if (tensor.datatype != DataType::kBytes)
    return check_byte_size(tensor.datatype, tensor.shape, tensor.memory.size);
  return check_layout(tensor.datatype, tensor.shape, {tensor.memory.data, tensor.memory.size});
}

// The tensor has passed check_source(), and the shapes element_count().
Split cut(const TensorView& tensor, std::span<const Shape> shapes, const Demand& demand) {
  std::size_t total = 0;
  for (const std::size_t needed : demand.needed) {
    if (__builtin_add_overflow(total, needed, &total))
      return fail_all(shapes.size(), internal_error("the batch is too large"));
  }
  const auto mismatch = [&] {
    return internal_error("the model produced {}, but the batch needs {}",
                          count_of(demand.available, demand.unit), total);
  };
  if (demand.available > total) return fail_all(shapes.size(), mismatch());

  Split split;
  std::size_t reached = 0;
  std::size_t offset = 0;
  for (std::size_t i = 0; i < shapes.size(); ++i) {
    reached += demand.needed[i];
    if (reached > demand.available) {
      split.emplace_back(mismatch());
      continue;
    }
    const std::size_t count = *element_count(shapes[i]);
    std::size_t size = count * element_size(tensor.datatype);
    if (tensor.datatype == DataType::kBytes) {
      ElementCursor cursor(tensor.datatype, {tensor.memory.data + offset, tensor.memory.end()});
      for (std::size_t element = 0; element < count; ++element) cursor.next();
      size = cursor.offset();
    }
    split.emplace_back(Slice{shapes[i], offset, size});
    offset += size;
  }
  return split;
}

}  // namespace

Split split_by_rows(const TensorView& tensor, std::span<const std::int64_t> rows) {
  if (const Status status = check_source(tensor); !status.ok()) return fail_all(rows.size(), status);
  if (tensor.shape.empty()) return fail_all(rows.size(), internal_error("a scalar has no rows to split"));
  Demand demand{"row", static_cast<std::size_t>(tensor.shape[0])};
  std::vector<Shape> shapes(rows.size(), tensor.shape);
  for (std::size_t i = 0; i < rows.size(); ++i) {
    shapes[i][0] = rows[i];
    if (const auto count = element_count(shapes[i]); !count.ok())
      return fail_all(rows.size(), count.status());
    demand.needed.push_back(rows[i]);
  }
  return cut(tensor, shapes, demand);
}

Split split_by_shapes(const TensorView& tensor, std::span<const Shape> shapes) {
  if (const Status status = check_source(tensor); !status.ok()) return fail_all(shapes.size(), status);
  Demand demand{"element", *element_count(tensor.shape)};
  for (const Shape& shape : shapes) {
    const auto count = element_count(shape);
    if (!count.ok()) return fail_all(shapes.size(), count.status());
    demand.needed.push_back(*count);
  }
  return cut(tensor, shapes, demand);
}

}  // namespace oipcheck
