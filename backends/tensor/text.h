#pragma once

#include <charconv>
#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "backends/tensor/status.h"

// These functions turn bytes and numbers into the text of messages, and back.
namespace oipcheck {

inline constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";

bool is_utf8(std::string_view bytes);

// Returns how many of the last bytes are the start of a character that has not ended.
std::size_t unfinished_bytes_of(std::string_view bytes);

// Puts U+FFFD in the place of what is not UTF-8.
std::string as_utf8(std::string_view bytes);

// Returns one line that is safe in a terminal, JSON and XML: control characters, direction overrides and
// bytes that are not UTF-8 become \xNN.
std::string printable(std::string_view bytes);

// Does the same as printable(), but stops after `max_bytes` of the input.
std::string excerpt(std::string_view bytes, std::size_t max_bytes);

// Returns outside text as a message cites it: a short excerpt in single quotes.
std::string cite(std::string_view bytes);

// Returns a text such as "16 00 00 00".
std::string to_hex(std::string_view bytes);

// Reads pairs of hex digits, and ignores white space between pairs.
Result<std::string> from_hex(std::string_view text);

std::string replace_all(std::string_view text, std::string_view part, std::string_view with);

std::string_view trim(std::string_view text);

std::string to_lower(std::string_view text);

std::string join(std::span<const std::string> parts, std::string_view separator);

// Returns a text such as "1 row" or "2 rows".
std::string count_of(std::size_t count, std::string_view noun);

// Returns nothing unless all of `text` is one number that fits T.
template <typename T, typename... Base>
std::optional<T> parse_number(std::string_view text, Base... base) {
  T value{};
  const char* const end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(std::to_address(text.begin()), end, value, base...);
  if (error != std::errc() || stop != end) return std::nullopt;
  return value;
}

}  // namespace oipcheck
