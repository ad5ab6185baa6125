#include "harness/reports/spellings.h"

#include <algorithm>
#include <array>
#include <optional>

#include "backends/tensor/text.h"

namespace oipcheck::harness {
namespace {

struct Escape {
  char byte;
  std::size_t size;
};

// Reads an escape that has `lead` bytes, and then exactly so many digits.
std::optional<Escape> numbered(std::string_view text, std::size_t lead, std::size_t digits, int base) {
  if (text.size() < lead + digits) return std::nullopt;
  const auto value = parse_number<std::uint8_t>(text.substr(lead, digits), base);
  if (!value) return std::nullopt;
  return Escape{static_cast<char>(*value), lead + digits};
}

std::optional<Escape> backslash_escape(std::string_view text) {
  const std::size_t lead = text.find_first_not_of('\\');
  if (lead == std::string_view::npos) return Escape{'\\', text.size()};
  std::optional<Escape> escape = numbered(text, lead, 3, 8);
  if (text[lead] == 'u') escape = numbered(text, lead + 1, 4, 16);
  if (text[lead] == 'x') escape = numbered(text, lead + 1, 2, 16);
  return escape.value_or(Escape{text[lead], lead + 1});
}

std::optional<Escape> entity(std::string_view text) {
  constexpr std::size_t kMaxBytes = 10;
  constexpr auto kNamed = std::to_array<std::pair<std::string_view, char>>(
      {{"&amp", '&'}, {"&lt", '<'}, {"&gt", '>'}, {"&quot", '"'}, {"&apos", '\''}});
  const std::size_t end = text.substr(0, kMaxBytes).find(';');
  if (end == std::string_view::npos) return std::nullopt;
  const std::string_view name = text.substr(0, end);
  std::optional<Escape> escape;
  if (name.starts_with("&#x")) {
    escape = numbered(name, 3, end - 3, 16);
  } else if (name.starts_with("&#")) {
    escape = numbered(name, 2, end - 2, 10);
  }
  for (const auto& [known, byte] : kNamed) {
    if (name == known) escape = {byte, end};
  }
  if (escape) ++escape->size;
  return escape;
}

}  // namespace

Reading read_escapes(std::string_view text) {
  Reading reading;
  for (std::size_t at = 0; at < text.size();) {
    const std::string_view rest = text.substr(at);
    std::optional<Escape> escape;
    if (rest.front() == '\\') escape = backslash_escape(rest);
    if (rest.front() == '%') escape = numbered(rest, 1, 2, 16);
    if (rest.front() == '&') escape = entity(rest);
    const auto [byte, size] = escape.value_or(Escape{rest.front(), 1});
    reading.bytes += byte;
    reading.places.push_back({at, at + size});
    at += size;
  }
  return reading;
}

Reading read_hex_digits(std::string_view text, std::size_t skipped_digits) {
  Reading reading;
  std::size_t digits = 0;  // In the present run.
  std::size_t previous = 0;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (text[at] == ' ' || text[at] == ':') continue;
    if (std::isxdigit(static_cast<unsigned char>(text[at])) == 0) {
      if (digits >= skipped_digits + 2) {
        reading.bytes += '\0';
        reading.places.push_back({at, at});
      }
      digits = 0;
      continue;
    }
    ++digits;
    if (digits > skipped_digits && (digits - skipped_digits) % 2 == 0) {
      const std::string pair{text[previous], text[at]};
      reading.bytes += static_cast<char>(parse_number<std::uint8_t>(pair, 16).value());
      reading.places.push_back({previous, at + 1});
    }
    previous = at;
  }
  return reading;
}

}  // namespace oipcheck::harness
