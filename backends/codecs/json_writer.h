#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

namespace oipcheck {

// A JsonWriter writes compact JSON. It is valid only if every key and string is UTF-8.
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
  // Writes a number or literal as it stands. In an array, `text` may be several with commas between them.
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

  // Makes room for so many more bytes, since a long text that grows by doubling is held twice as it moves.
  void reserve(std::size_t more_bytes);

  // Returns the text. The writer must not be used afterwards.
  std::string take();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace oipcheck
