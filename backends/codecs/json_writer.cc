#include "backends/codecs/json_writer.h"

#include <rapidjson/writer.h>

namespace oipcheck {

// NOLINTBEGIN(readability-identifier-naming): RapidJSON's stream concept.
struct StringSink {
  using Ch = char;
  void Put(char letter) { text += letter; }
  void Flush() {}
  std::string text;
};
// NOLINTEND(readability-identifier-naming)

struct JsonWriter::State {
  StringSink sink;
  rapidjson::Writer<StringSink> writer{sink};
};

JsonWriter::JsonWriter() : state_(std::make_unique<State>()) {}
JsonWriter::~JsonWriter() = default;

JsonWriter& JsonWriter::begin_object() {
  state_->writer.StartObject();
  return *this;
}

JsonWriter& JsonWriter::end_object() {
  state_->writer.EndObject();
  return *this;
}

JsonWriter& JsonWriter::begin_array() {
  state_->writer.StartArray();
  return *this;
}

JsonWriter& JsonWriter::end_array() {
  state_->writer.EndArray();
  return *this;
}

JsonWriter& JsonWriter::string(std::string_view text) {
  state_->writer.String(std::to_address(text.begin()), static_cast<rapidjson::SizeType>(text.size()));
  return *this;
}

JsonWriter& JsonWriter::token(std::string_view text) {
  // The library would copy it a letter at a time.
  state_->writer.RawValue("", 0, rapidjson::kNumberType);
  state_->sink.text += text;
  return *this;
}

void JsonWriter::reserve(std::size_t more_bytes) {
  std::string& json = state_->sink.text;
  json.reserve(json.size() + more_bytes);
}

std::string JsonWriter::take() { return std::move(state_->sink.text); }

}  // namespace oipcheck
