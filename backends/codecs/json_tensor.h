#pragma once

#include <cstdint>
#include <string>

#include "backends/codecs/json_reader.h"
#include "backends/codecs/json_writer.h"
#include "backends/tensor/tensor.h"

// Reads and writes the `data` and `shape` members of a REST tensor.
namespace oipcheck {

enum class JsonLayout : std::uint8_t { kFlat, kNested };

// Fails for a BYTES element that is not UTF-8. Scalars and empty tensors are always flat. Under the content
// type np, NaN is null.
Status write_json_data(const Tensor& tensor, JsonLayout layout, JsonWriter& json);

// What to do with a number in quotes, which is how the JSON mapping of Protobuf writes 64-bit integers.
enum class Quoted : std::uint8_t { kRefuse, kRead };

// Flattens any nesting, and takes a bare value as one element. A null float is NaN, as in MLServer.
Result<std::string> read_json_data(const JsonValue& data, DataType datatype, const Shape& shape,
                                   Quoted quoted);

void write_json_shape(const Shape& shape, JsonWriter& json);
Result<Shape> read_json_shape(const JsonValue& array);

}  // namespace oipcheck
