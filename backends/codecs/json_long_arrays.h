#pragma once

#include <map>
#include <optional>
#include <string>

#include "backends/codecs/json_reader.h"
#include "backends/tensor/tensor.h"

// A short cut for the usual large body, in which nearly all is flat arrays of plain numbers. It explains no
// fault: whatever it refuses is for JsonDocument to read afresh.
namespace oipcheck {

// A document with each long array under "data" left out, unchecked. The text must outlive it.
class AbridgedJson {
 public:
  // Nothing if there is no such array, or the rest is not JSON.
  static std::optional<AbridgedJson> parse(std::string_view text);

  const JsonValue& root() const { return document_.root(); }

  // What was between the brackets, if this value stands for such an array.
  std::optional<std::string_view> take(const JsonValue& value);
  // Until then, the text may not be JSON.
  bool all_taken() const { return arrays_.empty(); }

 private:
  using Arrays = std::map<std::size_t, std::string_view>;  // By the offset of what stands for each.
  AbridgedJson(JsonDocument document, Arrays arrays)
      : document_(std::move(document)), arrays_(std::move(arrays)) {}

  JsonDocument document_;
  Arrays arrays_;
};

// The elements' bytes, from "1,2,3" or "1, 2, 3".
Result<std::string> read_plain_numbers(std::string_view text, DataType datatype, const Shape& shape);

}  // namespace oipcheck
