#include "backends/codecs/json_reader.h"

#include <rapidjson/error/en.h>
#include <rapidjson/reader.h>

#include <algorithm>
#include <array>

#include "backends/tensor/text.h"

namespace oipcheck {

using Kind = JsonValue::Kind;

// Takes RapidJSON's events, and makes the checks that it leaves out.
class JsonBuilder : public rapidjson::BaseReaderHandler<rapidjson::UTF8<>, JsonBuilder> {
 public:
  explicit JsonBuilder(std::vector<JsonValue>& values) : values_(values) {}

  const std::string& error() const { return error_; }

  // NOLINTBEGIN(readability-identifier-naming): RapidJSON's names.
  bool Null() { return add(Kind::kNull, "null"); }
  bool Bool(bool value) { return add(Kind::kBool, value ? "true" : "false"); }

  bool RawNumber(const char* start, rapidjson::SizeType size, bool /*copy*/) {
    const std::string_view token(start, size);
    const char lead = start[token.starts_with('-') ? 1 : 0];
    const bool legal =
        (lead >= '0' && lead <= '9') || token == "NaN" || token == "Infinity" || token == "-Infinity";
    if (!legal) return refuse(fmt::format("{} is not a number.", cite(token)));
    return add(Kind::kNumber, token);
  }

  bool String(const char* start, rapidjson::SizeType size, bool /*copy*/) {
    const std::string_view text(start, size);
    if (!is_utf8(text)) return refuse("A string is not valid UTF-8.");
    return add(Kind::kString, text);
  }

  bool StartArray() { return open(Kind::kArray); }
  bool StartObject() { return open(Kind::kObject); }

  bool EndArray(rapidjson::SizeType /*count*/) {
    close();
    return true;
  }

  bool EndObject(rapidjson::SizeType /*count*/) {
    const auto members = close().children();
    std::vector<std::string_view> keys;
    for (std::size_t i = 0; i < members.size(); i += 2) keys.push_back(members[i]->text());
    std::ranges::sort(keys);
    const auto twin = std::ranges::adjacent_find(keys);
    if (twin != keys.end()) return refuse(fmt::format("The key {} appears twice.", cite(*twin)));
    return true;
  }
  // NOLINTEND(readability-identifier-naming)

 private:
  bool add(Kind kind, std::string_view text) {
    values_.push_back(JsonValue(kind, text));
    return true;
  }

  bool open(Kind kind) {
    if (open_.size() == kMaxJsonDepth)
      return refuse(fmt::format("Nesting is deeper than {}.", kMaxJsonDepth));
    open_.push_back(values_.size());
    return add(kind, {});
  }

  const JsonValue& close() {
    JsonValue& container = values_[open_.back()];
    container.size_ = static_cast<std::uint32_t>(values_.size() - open_.back() - 1);
    open_.pop_back();
    return container;
  }

  bool refuse(std::string error) {
    error_ = std::move(error);
    return false;
  }

  std::vector<JsonValue>& values_;
  std::vector<std::size_t> open_;  // The indices of the containers that have not ended yet.
  std::string error_;
};

std::vector<const JsonValue*> JsonValue::children() const {
  std::vector<const JsonValue*> children;
  const auto inside = descendants();
  for (std::size_t i = 0; i < inside.size(); i += 1 + inside[i].descendants().size())
    children.push_back(&inside[i]);
  return children;
}

const JsonValue* JsonValue::find(std::string_view key) const {
  if (!is(Kind::kObject)) return nullptr;
  const auto inside = descendants();
  for (std::size_t i = 0; i < inside.size(); i += 2 + inside[i + 1].descendants().size()) {
    if (inside[i].text() == key) return inside[i + 1].is(Kind::kNull) ? nullptr : &inside[i + 1];
  }
  return nullptr;
}

std::string_view describe(Kind kind) {
  static constexpr std::array kNames{"null", "a boolean", "a number", "a string", "an array", "an object"};
  return kNames.at(static_cast<std::size_t>(kind));
}

Result<JsonDocument> JsonDocument::parse(std::string_view text) {
  if (text.size() > kMaxJsonBytes) {
    return invalid_argument("the JSON has {} bytes; the limit is {} MiB", text.size(), kMaxJsonBytes >> 20);
  }
  JsonDocument document;
  document.buffer_.reserve(text.size() + 1);
  document.buffer_.assign(text.begin(), text.end());
  document.buffer_.push_back('\0');

  constexpr unsigned kFlags =
      rapidjson::kParseInsituFlag | rapidjson::kParseNumbersAsStringsFlag | rapidjson::kParseNanAndInfFlag;
  JsonBuilder builder(document.values_);
  rapidjson::InsituStringStream stream(document.buffer_.data());
  const rapidjson::ParseResult result = rapidjson::Reader().Parse<kFlags>(stream, builder);
  if (result.IsError()) {
    return invalid_argument(
        "invalid JSON at byte {}: {}", result.Offset(),
        builder.error().empty() ? rapidjson::GetParseError_En(result.Code()) : builder.error());
  }
  if (stream.Tell() != text.size()) {
    return invalid_argument("invalid JSON at byte {}: A NUL byte follows the document.", stream.Tell());
  }
  return document;
}

}  // namespace oipcheck
