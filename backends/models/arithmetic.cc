#include "backends/models/arithmetic.h"

#include "backends/tensor/floats.h"
#include "backends/tensor/text.h"

namespace oipcheck::backends {
namespace {

Status combine_elements(Operation operation, DataType datatype, std::string_view left, std::string_view right,
                        std::string& bytes) {
  const bool add = operation == Operation::kAdd;
  if (is_integer(datatype)) {
    visit_integer(datatype, [&]<typename T>(T) {
      using Bits = std::make_unsigned_t<T>;
      store(static_cast<Bits>(add ? load<Bits>(left) + load<Bits>(right)
                                  : load<Bits>(left) - load<Bits>(right)),
            bytes);
    });
  } else if (is_float(datatype)) {
    // A double has over twice the digits of each narrower type, so rounding twice equals rounding once.
    const double first = load_float(datatype, left);
    const double second = load_float(datatype, right);
    store_float(datatype, add ? first + second : first - second, bytes);
  } else if (datatype == DataType::kBytes && add) {
    return append_bytes_element(std::string(left).append(right), bytes);
  } else {
    return invalid_argument("cannot {} {} tensors", add ? "add" : "subtract", name_of(datatype));
  }
  return {};
}

}  // namespace

Result<Tensor> combine(Operation operation, const Tensor& left, const Tensor& right) {
  if (left.datatype != right.datatype || left.shape != right.shape) {
    return invalid_argument("{} is {} {} but {} is {} {}", cite(left.name), name_of(left.datatype),
                            format_shape(left.shape), cite(right.name), name_of(right.datatype),
                            format_shape(right.shape));
  }
  Tensor result{.datatype = left.datatype, .shape = left.shape};
  result.bytes.reserve(left.bytes.size());
  for (ElementCursor first(left), second(right); !first.done();) {
    OIP_TRY(combine_elements(operation, left.datatype, first.next(), second.next(), result.bytes));
  }
  return result;
}

Result<Tensor> broadcast(Tensor tensor, const Shape& shape) {
  if (tensor.shape == shape) return tensor;
  if (!std::ranges::equal(tensor.shape, shape,
                          [](std::int64_t from, std::int64_t to) { return from == to || from == 1; })) {
    return invalid_argument("{} has shape {}, which does not stretch to {}", cite(tensor.name),
                            format_shape(tensor.shape), format_shape(shape));
  }
  std::vector<std::string_view> framed_elements;
  for (ElementCursor cursor(tensor); !cursor.done();) {
    const std::size_t start = cursor.offset();
    cursor.next();
    framed_elements.push_back(std::string_view(tensor.bytes).substr(start, cursor.offset() - start));
  }
  Tensor result{tensor.name, tensor.datatype, shape};
  OIP_ASSIGN(const std::size_t count, element_count(shape));
  for (std::size_t position = 0; position < count; ++position) {
    const Shape coordinates = coordinates_of(position, shape);
    std::int64_t source = 0;
    for (std::size_t axis = 0; axis < shape.size(); ++axis)
      source = source * tensor.shape[axis] + coordinates[axis] % tensor.shape[axis];
    result.bytes += framed_elements[source];
  }
  return result;
}

Result<Tensor> concatenate(const Tensor& left, const Tensor& right) {
  if (left.shape.empty() || left.shape.size() != right.shape.size() ||
      !std::equal(left.shape.begin(), left.shape.end() - 1, right.shape.begin())) {
    return invalid_argument("{} is {} and {} is {}; only the last size may differ", cite(left.name),
                            format_shape(left.shape), cite(right.name), format_shape(right.shape));
  }
  Tensor result{.datatype = left.datatype, .shape = left.shape};
  result.shape.back() += right.shape.back();
  const auto take_line = [&result](const Tensor& tensor, ElementCursor& cursor) {
    const std::size_t start = cursor.offset();
    for (std::int64_t i = 0; i < tensor.shape.back(); ++i) cursor.next();
    result.bytes.append(tensor.bytes, start, cursor.offset() - start);
  };
  for (ElementCursor first(left), second(right); !first.done() || !second.done();) {
    take_line(left, first);
    take_line(right, second);
  }
  return result;
}

}  // namespace oipcheck::backends
