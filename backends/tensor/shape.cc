#include "backends/tensor/shape.h"

#include <fmt/format.h>

#include <algorithm>
#include <limits>

namespace oipcheck {

std::string format_shape(const Shape& shape) { return fmt::format("[{}]", fmt::join(shape, ",")); }

bool ShapeRange::contains(const Shape& shape) const {
  return std::ranges::equal(least, shape, std::less_equal()) &&
         std::ranges::equal(shape, most, [](std::int64_t size, std::int64_t limit) {
           return limit == kAnySize || size <= limit;
         });
}

std::string format_range(const ShapeRange& range) {
  std::vector<std::string> sizes;
  for (std::size_t axis = 0; axis < range.least.size(); ++axis) {
    const std::int64_t most = range.most[axis];
    std::string& text = sizes.emplace_back(std::to_string(range.least[axis]));
    if (most != range.least[axis]) text += most == kAnySize ? ".." : fmt::format("..{}", most);
  }
  return fmt::format("[{}]", fmt::join(sizes, ","));
}

Result<std::size_t> element_count(const Shape& shape) {
  constexpr std::int64_t kMaxElements = std::numeric_limits<std::int64_t>::max() / sizeof(double);
  if (shape.size() > kMaxRank) {
    return invalid_argument("shape has {} dimensions; the limit is {}", shape.size(), kMaxRank);
  }
  std::int64_t product = 1;
  bool empty = false;
  for (const std::int64_t size : shape) {
    if (size < 0) return invalid_argument("shape {} has a negative size", format_shape(shape));
    if (size == 0) {
      empty = true;
    } else if (__builtin_mul_overflow(product, size, &product) || product > kMaxElements) {
      return invalid_argument("shape {} is too large", format_shape(shape));
    }
  }
  return static_cast<std::size_t>(empty ? 0 : product);
}

Result<std::size_t> min_byte_size(DataType datatype, const Shape& shape) {
  OIP_ASSIGN(const std::size_t count, element_count(shape));
  return count * (datatype == DataType::kBytes ? sizeof(std::uint32_t) : element_size(datatype));
}

bool matches(const Shape& declared, const Shape& shape) {
  return std::ranges::equal(declared, shape, [](std::int64_t wanted, std::int64_t size) {
    return wanted == kAnySize || wanted == size;
  });
}

std::optional<Shape> shape_for_count(Shape declared, std::size_t count) {
  const auto open = std::ranges::find(declared, kAnySize);
  if (open != declared.end()) *open = 1;
  const Result<std::size_t> least = element_count(declared);
  if (!least.ok()) return std::nullopt;
  if (open == declared.end()) return *least == count ? std::optional(declared) : std::nullopt;
  if (*least == 0 || count % *least != 0) return std::nullopt;
  *open = static_cast<std::int64_t>(count / *least);
  return declared;
}

Shape coordinates_of(std::size_t position, const Shape& shape) {
  Shape coordinates(shape.size());
  auto rest = static_cast<std::int64_t>(position);
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    coordinates[axis] = rest % shape[axis];
    rest /= shape[axis];
  }
  return coordinates;
}

}  // namespace oipcheck
