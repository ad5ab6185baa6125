#include "backends/codecs/json_tensor.h"

#include <algorithm>
#include <future>

#include "backends/codecs/content_types.h"
#include "backends/tensor/element.h"
#include "backends/tensor/text.h"

namespace oipcheck {
namespace {

using Kind = JsonValue::Kind;

// From this many elements, a second thread converts half of them.
constexpr std::size_t kElementsForTwoThreads = std::size_t{1} << 15;

// Elements become text in blocks of this many, so that a large tensor's text is not held twice.
constexpr std::size_t kElementsPerBlock = std::size_t{1} << 18;

// Returns an upper bound on the flat text of elements that are not BYTES. The part of it that stays unused
// is never touched, and so takes no memory.
std::size_t max_text_bytes(DataType datatype, std::string_view elements) {
  const std::size_t width = element_size(datatype);
  const std::size_t count = elements.size() / width;
  if (is_float(datatype)) return count * std::string_view("-2.2250738585072014e-308,").size();
  // Each byte of an integer adds at most three digits. The rest leaves room for a sign and a comma, or
  // "false".
  return count * (3 * width + 4);
}

std::string with_commas(DataType datatype, std::string_view elements, bool null_for_nan) {
  std::string text;
  text.reserve(max_text_bytes(datatype, elements));
  append_elements_text(datatype, elements, text);
  if (null_for_nan) text = replace_all(text, "NaN", "null");
  return text;
}

void write_block(DataType datatype, std::string_view elements, bool null_for_nan, JsonWriter& json) {
  const std::size_t count = elements.size() / element_size(datatype);
  if (count < kElementsForTwoThreads) {
    json.token(with_commas(datatype, elements, null_for_nan));
    return;
  }
  const std::size_t middle = count / 2 * element_size(datatype);
  auto second_half = std::async(with_commas, datatype, elements.substr(middle), null_for_nan);
  json.token(with_commas(datatype, elements.substr(0, middle), null_for_nan));
  json.token(second_half.get());
}

void write_numbers(const Tensor& tensor, std::string_view elements, JsonWriter& json) {
  const std::size_t block_bytes = kElementsPerBlock * element_size(tensor.datatype);
  for (std::size_t start = 0; start < elements.size(); start += block_bytes)
    write_block(tensor.datatype, elements.substr(start, block_bytes), is_numpy(tensor), json);
}

Status write_array(const Tensor& tensor, std::span<const std::int64_t> sizes, ElementCursor& cursor,
                   JsonWriter& json) {
  json.begin_array();
  if (sizes.size() > 1) {
    for (std::int64_t i = 0; i < sizes.front(); ++i)
      OIP_TRY(write_array(tensor, sizes.subspan(1), cursor, json));
  } else if (tensor.datatype != DataType::kBytes) {
    write_numbers(tensor, cursor.next_of_fixed_size(sizes.front()), json);
  } else {
    for (std::int64_t i = 0; i < sizes.front(); ++i) {
      const std::string_view element = cursor.next();
      if (!is_utf8(element))
        return invalid_argument("{} is not UTF-8, so JSON cannot carry it; use binary data", cite(element));
      json.string(element);
    }
  }
  json.end_array();
  return {};
}

bool can_hold(DataType datatype, const JsonValue& value, Quoted quoted) {
  if (datatype == DataType::kBytes) return value.is(Kind::kString);
  if (value.is(Kind::kString)) return quoted == Quoted::kRead;
  if (value.is(Kind::kBool)) return datatype == DataType::kBool;
  return value.is(Kind::kNumber);
}

Status read_element(const JsonValue& value, DataType datatype, Quoted quoted, std::string& bytes) {
  if (value.is(Kind::kNull) && is_float(datatype)) return parse_element(datatype, "NaN", bytes);
  if (!can_hold(datatype, value, quoted))
    return invalid_argument("{} cannot hold {}", name_of(datatype), describe(value.kind()));
  return parse_element(datatype, value.text(), bytes);
}

std::size_t count_elements(std::span<const JsonValue> values) {
  return std::ranges::count_if(values, [](const JsonValue& value) { return !value.is(Kind::kArray); });
}

Result<std::string> read_range(std::span<const JsonValue> values, std::size_t begin, std::size_t end,
                               DataType datatype, Quoted quoted) {
  std::string bytes;
  bytes.reserve((end - begin) * element_size(datatype));
  for (std::size_t i = begin; i < end; ++i) {
    if (values[i].is(Kind::kArray)) continue;
    if (const Status status = read_element(values[i], datatype, quoted, bytes); !status.ok())
      return status.within(fmt::format("element {}", count_elements(values.first(i))));
  }
  return bytes;
}

Result<std::string> read_elements(std::span<const JsonValue> values, DataType datatype, Quoted quoted) {
  if (values.size() < kElementsForTwoThreads) return read_range(values, 0, values.size(), datatype, quoted);
  const std::size_t middle = values.size() / 2;
  auto second_half = std::async(read_range, values, middle, values.size(), datatype, quoted);
  OIP_ASSIGN(std::string bytes, read_range(values, 0, middle, datatype, quoted));
  OIP_ASSIGN(const std::string rest, second_half.get());
  return std::move(bytes) + rest;
}

}  // namespace

Status write_json_data(const Tensor& tensor, JsonLayout layout, JsonWriter& json) {
  OIP_ASSIGN(const std::size_t count, element_count(tensor.shape));
  const bool nested = layout == JsonLayout::kNested && count > 0 && !tensor.shape.empty();
  if (tensor.datatype != DataType::kBytes) json.reserve(max_text_bytes(tensor.datatype, tensor.bytes));
  ElementCursor cursor(tensor);
  if (nested) return write_array(tensor, tensor.shape, cursor, json);
  return write_array(tensor, Shape{static_cast<std::int64_t>(count)}, cursor, json);
}

Result<std::string> read_json_data(const JsonValue& data, DataType datatype, const Shape& shape,
                                   Quoted quoted) {
  OIP_ASSIGN(const std::size_t count, element_count(shape));
  const auto values = data.is(Kind::kArray) ? data.descendants() : std::span(&data, 1);
  OIP_ASSIGN(std::string bytes, read_elements(values, datatype, quoted));
  const std::size_t found = count_elements(values);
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
