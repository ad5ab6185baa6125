#pragma once

#include <string>
#include <vector>

#include "backends/codecs/json_reader.h"

namespace oipcheck {

// A JsonTree is a JSON value that owns its contents and can be edited, to make messages that the encoders do
// not. Numbers keep their text.
struct JsonTree {
  JsonValue::Kind kind = JsonValue::Kind::kNull;
  std::string text;             // Only a scalar has a text.
  std::string key;              // Only a member of an object has a key.
  std::vector<JsonTree> items;  // These are an array's items or an object's members.

  // Throws unless `json` is valid.
  static JsonTree parse(std::string_view json);
  static JsonTree of(const JsonValue& value);
  std::string dump() const;

  // Returns null if there is no such member.
  JsonTree* find(std::string_view name);
  // Throws if there is no such member.
  JsonTree& at(std::string_view name);
  // Puts the member last, in place of any that has the same name.
  void set(std::string_view name, std::string_view json);
  void erase(std::string_view name);
};

}  // namespace oipcheck
