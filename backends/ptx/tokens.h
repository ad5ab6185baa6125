#pragma once

#include <cstdint>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace oipcheck::backends::ptx {

// The readers of PTX throw this at what they do not understand. It never leaves this folder.
struct NotUnderstood : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Cuts PTX into words, strings and single marks, and leaves out comments and the directives `.loc` and
// `.file`. An instruction's name with all its modifiers is one word.
std::vector<std::string_view> tokens_of(std::string_view text);

// Reads tokens in order. A read past the end throws.
class Tokens {
 public:
  explicit Tokens(std::span<const std::string_view> tokens = {}) : rest_(tokens) {}

  bool done() const { return rest_.empty(); }
  // Returns an empty token past the end.
  std::string_view peek(std::size_t ahead = 0) const { return ahead < rest_.size() ? rest_[ahead] : ""; }
  std::string_view next();
  // Passes over the next token if it is this one.
  bool accept(std::string_view token);
  void expect(std::string_view token);

  // Reads an integer, which may have a minus sign.
  std::uint64_t integer();
  // Returns all tokens before the next `end`, and passes over that too.
  Tokens until(std::string_view end);
  // Returns the tokens between an opening mark, which must come next, and the one that closes it.
  Tokens enclosed(std::string_view opening, std::string_view closing);

 private:
  Tokens take(std::size_t count);

  std::span<const std::string_view> rest_;
};

}  // namespace oipcheck::backends::ptx
