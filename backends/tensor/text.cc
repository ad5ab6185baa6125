#include "backends/tensor/text.h"

#include <fmt/format.h>
#include <utf8.h>

#include <bit>

#include <cctype>
#include <cstdint>

namespace oipcheck {
namespace {

bool is_safe_to_show(std::uint32_t code_point) {
  const auto between = [=](std::uint32_t low, std::uint32_t high) {
    return code_point >= low && code_point <= high;
  };
  const bool control = code_point < 0x20 || between(0x7f, 0x9f);
  const bool moves_text = between(0x2028, 0x202e) || between(0x2066, 0x2069);
  const bool illegal_in_xml = between(0xfffe, 0xffff);
  return !control && !moves_text && !illegal_in_xml;
}

void append_escaped(std::string_view bytes, std::string& out) {
  for (const char byte : bytes) out += fmt::format("\\x{:02x}", static_cast<unsigned char>(byte));
}

}  // namespace

bool is_utf8(std::string_view bytes) { return utf8::is_valid(bytes.begin(), bytes.end()); }

std::size_t unfinished_bytes_of(std::string_view bytes) {
  for (std::size_t count = 1; count <= std::min<std::size_t>(3, bytes.size()); ++count) {
    // A character's first byte starts with as many ones as it has bytes, and each later one with a single
    // one.
    const std::size_t ones = std::countl_one(static_cast<unsigned char>(bytes[bytes.size() - count]));
    if (ones != 1) return ones > count && ones <= 4 ? count : 0;
  }
  return 0;
}

std::string as_utf8(std::string_view bytes) {
  // The library throws at a character that the end cuts short, so it is shown one more byte.
  const std::string ended = std::string(bytes) + ' ';
  std::string text;
  utf8::replace_invalid(ended.begin(), ended.end(), std::back_inserter(text));
  text.pop_back();
  return text;
}

std::string printable(std::string_view bytes) {
  std::string out;
  for (const auto* next = bytes.begin(); next != bytes.end();) {
    const auto* const valid_end = utf8::find_invalid(next, bytes.end());
    while (next != valid_end) {
      const auto* const start = next;
      if (is_safe_to_show(utf8::unchecked::next(next))) {
        out.append(start, next);
      } else {
        append_escaped({start, next}, out);
      }
    }
    if (next != bytes.end()) append_escaped({next++, 1}, out);
  }
  return out;
}

std::string excerpt(std::string_view bytes, std::size_t max_bytes) {
  return printable(bytes.substr(0, max_bytes)) + (bytes.size() > max_bytes ? "..." : "");
}

std::string cite(std::string_view bytes) { return fmt::format("'{}'", excerpt(bytes, 80)); }

std::string to_hex(std::string_view bytes) {
  std::string out;
  for (const char byte : bytes) {
    if (!out.empty()) out += ' ';
    out += fmt::format("{:02x}", static_cast<unsigned char>(byte));
  }
  return out;
}

Result<std::string> from_hex(std::string_view text) {
  std::string bytes;
  for (std::size_t at = 0; at < text.size();) {
    if (std::isspace(static_cast<unsigned char>(text[at])) != 0) {
      ++at;
      continue;
    }
    const std::string_view pair = text.substr(at, 2);
    const auto byte = parse_number<std::uint8_t>(pair, 16);
    if (pair.size() != 2 || !byte) {
      return invalid_argument("{} at character {} is not a pair of hex digits", cite(pair), at + 1);
    }
    bytes += static_cast<char>(*byte);
    at += 2;
  }
  return bytes;
}

std::string_view trim(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(kSpace), text.size()));
  return text.substr(0, text.find_last_not_of(kSpace) + 1);
}

std::string replace_all(std::string_view text, std::string_view part, std::string_view with) {
  std::string replaced;
  for (std::size_t at = text.find(part); at != text.npos; at = text.find(part)) {
    replaced.append(text.substr(0, at)).append(with);
    text.remove_prefix(at + part.size());
  }
  return replaced.append(text);
}

std::string to_lower(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower) {
    if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
  }
  return lower;
}

std::string join(std::span<const std::string> parts, std::string_view separator) {
  return fmt::format("{}", fmt::join(parts, separator));
}

std::string count_of(std::size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

}  // namespace oipcheck
