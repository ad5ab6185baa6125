#include "backends/codecs/json_tensor.h"

#include <algorithm>

#include "backends/tensor/element.h"
#include "backends/tensor/text.h"

namespace oipcheck {
namespace {

using Kind = JsonValue::Kind;

Status write_array(DataType datatype, std::span<const std::int64_t> sizes, ElementCursor& cursor,
                   JsonWriter& json) {
  json.begin_array();
  std::string token;
  for (std::int64_t i = 0; i < sizes.front(); ++i) {
    if (sizes.size() > 1) {
      OIP_TRY(write_array(datatype, sizes.subspan(1), cursor, json));
    } else if (datatype == DataType::kBytes) {
      const std::string_view element = cursor.next();
      if (!is_utf8(element)) {
        return invalid_argument("{} is not UTF-8, so JSON cannot carry it; use binary data", cite(element));
      }
      json.string(element);
    } else {
      token.clear();
      append_element_text(datatype, cursor.next(), token);
      json.token(token);
    }
  }
  json.end_array();
  return {};
}

Status read_element(const JsonValue& value, DataType datatype, Quoted quoted, std::string& bytes) {
  if (value.is(Kind::kNull) && is_float(datatype)) return parse_element(datatype, "NaN", bytes);
  const bool text = value.is(Kind::kString);
  const bool fits = datatype == DataType::kBytes
                        ? text
                        : value.is(Kind::kNumber) || (datatype == DataType::kBool && value.is(Kind::kBool)) ||
                              (text && quoted == Quoted::kRead);
  if (!fits) return invalid_argument("{} cannot hold {}", name_of(datatype), describe(value.kind()));
  return parse_element(datatype, value.text(), bytes);
}

}  // namespace

Status write_json_data(const Tensor& tensor, JsonLayout layout, JsonWriter& json) {
  OIP_ASSIGN(const std::size_t count, element_count(tensor.shape));
  const bool nested = layout == JsonLayout::kNested && count > 0 && !tensor.shape.empty();
  ElementCursor cursor(tensor);
  return write_array(tensor.datatype, nested ? tensor.shape : Shape{static_cast<std::int64_t>(count)}, cursor,
                     json);
}

Result<std::string> read_json_data(const JsonValue& data, DataType datatype, const Shape& shape,
                                   Quoted quoted) {
  OIP_ASSIGN(const std::size_t count, element_count(shape));
  const auto values = data.is(Kind::kArray) ? data.descendants() : std::span(&data, 1);
  std::string bytes;
  bytes.reserve(std::min(count, values.size()) * element_size(datatype));
  std::size_t found = 0;
  for (const JsonValue& value : values) {
    if (value.is(Kind::kArray)) continue;
    if (const Status status = read_element(value, datatype, quoted, bytes); !status.ok()) {
      return status.within(fmt::format("element {}", found));
    }
    ++found;
  }
  if (found == count) return bytes;
  return invalid_argument("shape {} needs {}, got {}", format_shape(shape), count_of(count, "element"), found)
      .because(datatype == DataType::kBytes ? Cause::kWrongTensor : Cause::kMalformedField);
}

void write_json_shape(const Shape& shape, JsonWriter& json) {
  json.begin_array();
  for (const std::int64_t size : shape) json.integer(size);
  json.end_array();
}

Result<Shape> read_json_shape(const JsonValue& array) {
  Shape shape;
  for (const JsonValue& item : array.descendants()) {
    const auto size = item.is(Kind::kNumber) ? parse_number<std::int64_t>(item.text()) : std::nullopt;
    if (!size) return invalid_argument("'shape' must hold only 64-bit integers");
    shape.push_back(*size);
  }
  OIP_TRY(element_count(shape).status());
  return shape;
}

}  // namespace oipcheck
