#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

namespace oipcheck {

// Writes compact JSON. Every key and string must be UTF-8.
class JsonWriter {
 public:
  JsonWriter();
  ~JsonWriter();

  JsonWriter& begin_object();
  JsonWriter& end_object();
  JsonWriter& begin_array();
  JsonWriter& end_array();
  JsonWriter& key(std::string_view name) { return string(name); }
  JsonWriter& string(std::string_view text);
  JsonWriter& boolean(bool value) { return token(value ? "true" : "false"); }
  // A number or literal, as it stands. In an array, also several with commas between them.
  JsonWriter& token(std::string_view text);

  template <typename Integer>
  JsonWriter& integer(Integer value) {
    return token(std::to_string(value));
  }

  template <typename Range>
  JsonWriter& strings(const Range& texts) {
    begin_array();
    for (const auto& text : texts) string(text);
    return end_array();
  }

  // Ends the writer's use.
  std::string take();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace oipcheck
