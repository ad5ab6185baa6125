#include "backends/ptx/tokens.h"

#include <algorithm>
#include <cctype>

#include "backends/tensor/text.h"

namespace oipcheck::backends::ptx {
namespace {

bool is_in_a_word(char letter) {
  return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_' || letter == '$' ||
         letter == '%' || letter == '.';
}

std::size_t length_through(std::string_view text, std::string_view end, std::size_t from) {
  return std::min(text.find(end, from), text.size() - end.size()) + end.size();
}

std::size_t length_of_word(std::string_view text) {
  std::size_t length = 0;
  while (length < text.size()) {
    if (text.substr(length).starts_with("::")) {
      length += 2;
    } else if (is_in_a_word(text[length])) {
      ++length;
    } else {
      break;
    }
  }
  return length;
}

}  // namespace

std::vector<std::string_view> tokens_of(std::string_view text) {
  std::vector<std::string_view> tokens;
  while (!text.empty()) {
    std::size_t length = std::max<std::size_t>(length_of_word(text), 1);
    const std::string_view word = text.substr(0, length);
    if (text.starts_with("//") || word == ".loc" || word == ".file") {
      length = length_through(text, "\n", 1);
    } else if (text.starts_with("/*")) {
      length = length_through(text, "*/", 2);
    } else if (word == "\"") {
      length = length_through(text, "\"", 1);
      tokens.push_back(text.substr(0, length));
    } else if (std::isspace(static_cast<unsigned char>(text.front())) == 0) {
      tokens.push_back(word);
    }
    text.remove_prefix(length);
  }
  return tokens;
}

std::string_view Tokens::next() {
  if (done()) throw NotUnderstood("a statement that ends too soon");
  return take(1).peek();
}

bool Tokens::accept(std::string_view token) {
  if (peek() != token) return false;
  take(1);
  return true;
}

void Tokens::expect(std::string_view token) {
  if (!accept(token)) throw NotUnderstood(fmt::format("{} in the place of {}", cite(peek()), cite(token)));
}

std::uint64_t Tokens::integer() {
  const bool is_negative = accept("-");
  const std::string_view token = next();
  std::string_view digits = token;
  if (digits.ends_with('U')) digits.remove_suffix(1);
  int base = digits.starts_with('0') ? 8 : 10;
  if (digits.starts_with("0x") || digits.starts_with("0X")) {
    base = 16;
    digits.remove_prefix(2);
  }
  const std::optional<std::uint64_t> value = parse_number<std::uint64_t>(digits, base);
  if (!value) throw NotUnderstood(cite(token) + " in the place of an integer");
  return is_negative ? 0 - *value : *value;
}

Tokens Tokens::take(std::size_t count) {
  const Tokens taken(rest_.first(count));
  rest_ = rest_.subspan(count);
  return taken;
}

Tokens Tokens::until(std::string_view end) {
  const Tokens before = take(std::ranges::find(rest_, end) - rest_.begin());
  expect(end);
  return before;
}

Tokens Tokens::enclosed(std::string_view opening, std::string_view closing) {
  expect(opening);
  std::size_t count = 0;
  for (std::size_t depth = 1; count < rest_.size(); ++count) {
    if (rest_[count] == opening) ++depth;
    if (rest_[count] == closing && --depth == 0) break;
  }
  const Tokens within = take(count);
  expect(closing);
  return within;
}

}  // namespace oipcheck::backends::ptx
