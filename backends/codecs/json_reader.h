#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "backends/tensor/status.h"

namespace oipcheck {

inline constexpr std::size_t kMaxJsonBytes = std::size_t{256} << 20;
inline constexpr std::size_t kMaxJsonDepth = 100;

// A value inside a JsonDocument, valid only in place: a container is followed by all that it holds.
// Numbers keep their text, so that each is rounded once, to the datatype that the tensor declares.
class JsonValue {
 public:
  enum class Kind : std::uint8_t { kNull, kBool, kNumber, kString, kArray, kObject };

  Kind kind() const { return kind_; }
  bool is(Kind kind) const { return kind_ == kind; }

  // A string's decoded bytes, another scalar's token, nothing for a container.
  std::string_view text() const {
    return is_container() ? std::string_view() : std::string_view(text_, size_);
  }

  // An array's items, or an object's keys and values in turn.
  std::vector<const JsonValue*> children() const;

  // Everything inside a container, in document order.
  std::span<const JsonValue> descendants() const { return {this + 1, is_container() ? size_ : 0}; }

  // An object's member. Null counts as absent, because servers write it for optional fields.
  const JsonValue* find(std::string_view key) const;

 private:
  friend class JsonBuilder;
  JsonValue(Kind kind, std::string_view text)
      : text_(text.data()), size_(static_cast<std::uint32_t>(text.size())), kind_(kind) {}
  bool is_container() const { return kind_ >= Kind::kArray; }

  const char* text_;
  std::uint32_t size_;  // Of the text, or of the descendants.
  Kind kind_;
};

// "a string", "an array"
std::string_view describe(JsonValue::Kind kind);

// Strict JSON, plus the tokens NaN, Infinity and -Infinity that Triton reads and writes.
class JsonDocument {
 public:
  static Result<JsonDocument> parse(std::string_view text);

  JsonDocument(JsonDocument&&) = default;
  JsonDocument& operator=(JsonDocument&&) = default;

  const JsonValue& root() const { return values_.front(); }
  std::size_t offset_of(const JsonValue& number) const { return number.text().data() - buffer_.data(); }

 private:
  JsonDocument() = default;

  std::vector<char> buffer_;
  std::vector<JsonValue> values_;
};

}  // namespace oipcheck
