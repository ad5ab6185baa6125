#pragma once

#include <string>
#include <vector>

#include "backends/codecs/json_reader.h"

namespace oipcheck {

// JSON that can be edited, to make messages that the encoders do not. Numbers keep their text.
struct JsonTree {
  JsonValue::Kind kind = JsonValue::Kind::kNull;
  std::string text;  // Of a scalar.
  std::string key;   // Within an object.
  std::vector<JsonTree> items;

  // Throws unless `json` is valid.
  static JsonTree parse(std::string_view json);
  std::string dump() const;

  JsonTree* find(std::string_view name);
  // Throws if there is no such member.
  JsonTree& at(std::string_view name);
  void set(std::string_view name, std::string_view json);
  void erase(std::string_view name);
};

}  // namespace oipcheck
