#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "backends/tensor/datatype.h"
#include "backends/tensor/status.h"

// A Shape lists the sizes of a tensor's axes. This header checks, matches and prints shapes.
namespace oipcheck {

// The sizes are in row-major order. An empty shape is a scalar.
using Shape = std::vector<std::int64_t>;

// In a declared shape, this stands for any size.
inline constexpr std::int64_t kAnySize = -1;
inline constexpr std::size_t kMaxRank = 64;

// The shapes of one rank with each size from `least` to `most`. kAnySize is no upper limit.
struct ShapeRange {
  Shape least;
  Shape most;

  bool contains(const Shape& shape) const;
};

// Returns a text such as "[1,2..8,3..]".
std::string format_range(const ShapeRange& range);

// Returns a text such as "[2,3]".
std::string format_shape(const Shape& shape);

// Refuses negative sizes and overflow. A zero does not excuse the other sizes, so once a shape has
// passed, any of its sizes can be multiplied together, and by an element size, unchecked.
Result<std::size_t> element_count(const Shape& shape);

// For BYTES, returns the size when every element is empty.
Result<std::size_t> min_byte_size(DataType datatype, const Shape& shape);

// Whether `shape` has the declared rank and every declared size other than kAnySize.
bool matches(const Shape& declared, const Shape& shape);

// Returns the shape that has so many elements, if there is exactly one that matches the declared one.
std::optional<Shape> shape_for_count(Shape declared, std::size_t count);

// Returns the coordinates of the element at a row-major position.
Shape coordinates_of(std::size_t position, const Shape& shape);

}  // namespace oipcheck
