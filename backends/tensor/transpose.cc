#include "backends/tensor/transpose.h"

#include <numeric>

namespace oipcheck {
namespace {

// Calls `take` with the position of each element, in the order of the result.
template <typename Take>
void walk(std::span<const std::int64_t> sizes, std::span<const std::int64_t> strides, std::int64_t position,
          const Take& take) {
  if (sizes.empty()) return take(position);
  for (std::int64_t i = 0; i < sizes.front(); ++i, position += strides.front())
    sizes.size() == 1 ? take(position) : walk(sizes.subspan(1), strides.subspan(1), position, take);
}

template <std::size_t kWidth>
void gather(const Tensor& source, const Shape& strides, Tensor& result) {
  char* next = result.bytes.data();
  walk(result.shape, strides, 0, [&](std::int64_t position) {
    std::memcpy(std::exchange(next, next + kWidth), &source.bytes[position * kWidth], kWidth);
  });
}

void gather_strings(const Tensor& source, const Shape& strides, Tensor& result) {
  std::vector<std::size_t> starts{0};
  for (ElementCursor cursor(source); !cursor.done(); starts.push_back(cursor.offset())) cursor.next();
  result.bytes.clear();
  walk(result.shape, strides, 0, [&](std::int64_t position) {
    result.bytes.append(source.bytes, starts[position], starts[position + 1] - starts[position]);
  });
}

}  // namespace

Result<Tensor> transpose(const Tensor& tensor, std::span<const std::int64_t> axes) {
  Shape every_axis(tensor.shape.size());
  std::iota(every_axis.begin(), every_axis.end(), 0);
  if (!std::ranges::is_permutation(axes, every_axis)) {
    return invalid_argument("the shape {} needs an order of the axes {}, not {}", format_shape(tensor.shape),
                            format_shape(every_axis), format_shape({axes.begin(), axes.end()}));
  }
  Tensor result{tensor.name,       tensor.datatype, {}, std::string(tensor.bytes.size(), '\0'),
                tensor.parameters, tensor.packed};
  Shape strides;
  for (const std::int64_t axis : axes) {
    result.shape.push_back(tensor.shape[axis]);
    strides.push_back(
        std::reduce(tensor.shape.begin() + axis + 1, tensor.shape.end(), std::int64_t{1}, std::multiplies()));
  }
  if (tensor.bytes.empty()) return result;
  switch (element_size(tensor.datatype)) {
    case 0:
      gather_strings(tensor, strides, result);
      break;
    case 1:
      gather<1>(tensor, strides, result);
      break;
    case 2:
      gather<2>(tensor, strides, result);
      break;
    case 4:
      gather<4>(tensor, strides, result);
      break;
    default:
      gather<8>(tensor, strides, result);
  }
  return result;
}

}  // namespace oipcheck
