#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "backends/tensor/status.h"

// This is a strict JSON parser, whose result is a read-only tree. json_tree.h has one that can be edited.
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

  // Returns a string's decoded bytes or another scalar's token. A container has no text.
  std::string_view text() const {
    return is_container() ? std::string_view() : std::string_view(text_, size_);
  }

  // Returns an array's items, or an object's keys and values in turn.
  std::vector<const JsonValue*> children() const;

  // Returns everything inside a container, in document order.
  std::span<const JsonValue> descendants() const { return {this + 1, is_container() ? size_ : 0}; }

  // Returns an object's member, or nullptr. Null counts as absent, because servers write it for optional
  // fields.
  const JsonValue* find(std::string_view key) const;

 private:
  friend class JsonBuilder;
  JsonValue(Kind kind, std::string_view text)
      : text_(text.data()), size_(static_cast<std::uint32_t>(text.size())), kind_(kind) {}
  bool is_container() const { return kind_ >= Kind::kArray; }

  const char* text_;
  std::uint32_t size_;  // The length of a scalar's text, or the number of a container's descendants.
  Kind kind_;
};

// Names a kind for a message, such as "a string" or "an array".
std::string_view describe(JsonValue::Kind kind);

// Owns the values of a parsed text, and a copy of the text. It takes strict JSON, plus the tokens NaN,
// Infinity and -Infinity that Triton reads and writes.
class JsonDocument {
 public:
  static Result<JsonDocument> parse(std::string_view text);

  JsonDocument(JsonDocument&&) = default;
  JsonDocument& operator=(JsonDocument&&) = default;

  const JsonValue& root() const { return values_.front(); }

  // Returns where a number of this document starts in the text.
  std::size_t offset_of(const JsonValue& number) const { return number.text().data() - buffer_.data(); }

 private:
  JsonDocument() = default;

  std::vector<char> buffer_;
  std::vector<JsonValue> values_;
};

}  // namespace oipcheck
