#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <variant>

#include "backends/tensor/datatype.h"
#include "backends/tensor/shape.h"
#include "backends/tensor/status.h"

// A Tensor is a named array in host memory. This header also has the parameters that go with tensors and
// messages.
namespace oipcheck {

// Holds a uint64 only for values above the largest int64, so that equal numbers compare equal.
using Parameter = std::variant<bool, std::int64_t, std::uint64_t, double, std::string>;
using Parameters = std::map<std::string, Parameter, std::less<>>;

// Returns the narrowest kind that holds a decimal, or nothing if `text` is not a finite number.
std::optional<Parameter> parse_numeric_parameter(std::string_view text);
std::string describe(const Parameter& parameter);

// A tensor in host memory.
struct Tensor {
  std::string name;
  DataType datatype = DataType::kFp32;
  Shape shape;
  // The bytes are in wire order: row-major and little-endian; a BYTES element is a uint32 length, then that
  // many bytes.
  std::string bytes;
  Parameters parameters;
  // Whether the BYTES elements have one width and travel joined as a single element, which is how MLServer
  // sends NumPy's `S` arrays.
  bool packed = false;

  bool operator==(const Tensor&) const = default;
};

// Whether `bytes` holds exactly the elements that the shape calls for.
Status check_layout(DataType datatype, const Shape& shape, std::string_view bytes);

// Does the work of check_layout() for a fixed-size datatype, where the length alone decides.
Status check_byte_size(DataType datatype, const Shape& shape, std::size_t size);

Status append_bytes_element(std::string_view element, std::string& bytes);

// Walks bytes that have passed check_layout(). BYTES elements come without their length.
class ElementCursor {
 public:
  ElementCursor(DataType datatype, std::string_view bytes) : width_(element_size(datatype)), bytes_(bytes) {}
  explicit ElementCursor(const Tensor& tensor) : ElementCursor(tensor.datatype, tensor.bytes) {}

  bool done() const { return offset_ == bytes_.size(); }
  std::size_t offset() const { return offset_; }

  std::string_view next() {
    std::size_t size = width_;
    if (size == 0) {
      size = load<std::uint32_t>(bytes_.substr(offset_));
      offset_ += sizeof(std::uint32_t);
    }
    const std::string_view element = bytes_.substr(offset_, size);
    offset_ += size;
    return element;
  }

  // Returns `count` elements at once. The datatype must not be BYTES.
  std::string_view next_of_fixed_size(std::size_t count) {
    return bytes_.substr(std::exchange(offset_, offset_ + count * width_), count * width_);
  }

 private:
  std::size_t width_;
  std::string_view bytes_;
  std::size_t offset_ = 0;
};

// Returns the first item whose `name` is `name`, or null.
template <typename Range>
auto* find_named(Range& items, std::string_view name) {
  const auto found =
      std::find_if(items.begin(), items.end(), [&](const auto& item) { return item.name == name; });
  return found == items.end() ? nullptr : &*found;
}

}  // namespace oipcheck
