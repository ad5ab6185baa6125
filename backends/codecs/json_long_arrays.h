#pragma once

#include <map>
#include <optional>
#include <string>

#include "backends/codecs/json_reader.h"
#include "backends/tensor/tensor.h"

// This is a short cut for the usual large body, in which nearly all is flat arrays of plain numbers. It reads
// them straight into a tensor's bytes, with no tree. It explains no fault: whatever it refuses is for
// JsonDocument to read afresh.
namespace oipcheck {

// A document in which a placeholder, the number 0, stands for each long array under a key "data". The arrays
// themselves are not checked. The text must outlive the document.
class AbridgedJson {
 public:
  // Returns nothing if there is no such array, or the rest is not JSON.
  static std::optional<AbridgedJson> parse(std::string_view text);

  const JsonValue& root() const { return document_.root(); }

  // If this value is a placeholder, returns what was between the brackets of its array, once.
  std::optional<std::string_view> take(const JsonValue& value);

  // Until every array has been taken and checked, the text is not known to be JSON.
  bool all_taken() const { return arrays_.empty(); }

 private:
  // Maps the offset of each placeholder to its array.
  using Arrays = std::map<std::size_t, std::string_view>;

  AbridgedJson(JsonDocument document, Arrays arrays)
      : document_(std::move(document)), arrays_(std::move(arrays)) {}

  JsonDocument document_;
  Arrays arrays_;
};

// Turns "1,2,3" or "1, 2, 3" into the bytes of the elements. `text` must come from AbridgedJson::take(),
// since the bracket that follows it is what stops a scan.
Result<std::string> read_plain_numbers(std::string_view text, DataType datatype, const Shape& shape);

}  // namespace oipcheck
