#pragma once

// The credentials that a run sends, which must not show in its output. Servers repeat them in errors, and
// reports get shared.

#include <bitset>
#include <mutex>
#include <span>
#include <string>
#include <unordered_set>
#include <vector>

#include "backends/codecs/headers.h"
#include "transport/clients/url.h"

namespace oipcheck::harness {

// A secret is recognised by any eight bytes of it in a row, as they are or spelt in escapes or in hex. Any
// thread may call this class.
class Secrets {
 public:
  void add(std::string_view secret);
  void add_header(std::string_view name, std::string_view value);
  void add_login(const transport::Login& login);
  // Finds them among a program's arguments, also where those are mistyped and will be quoted in an error.
  void add_arguments(std::span<const std::string> arguments);

  // Puts kMask in the place of each.
  void mask(std::string& text) const;
  // This does the same for text that is oipcheck's own in part, where a short or a merely possible secret
  // would garble it.
  void mask_the_certain(std::string& text) const;
  // The value of a header whose name does not speak of credentials is only a possible secret.
  enum class Scope : std::uint8_t { kNamed, kPossibleToo };

  // Puts stars over each, which keeps the length and so any framing. Returns whether there was one.
  bool blot(std::span<char> bytes, Scope scope = Scope::kPossibleToo) const;

  bool empty() const;

 private:
  // Pieces of secrets, to be looked for at each place of a text.
  struct Needles {
    std::unordered_set<std::uint64_t> long_pieces;
    std::vector<std::string> short_secrets;
    std::bitset<256> first_bytes;

    void add(std::string_view secret);
    // Tells for each byte of the text whether it spells part of a secret. The result is empty if none does.
    std::vector<bool> find_in(std::string_view text) const;
    std::size_t match_at_start(std::string_view text) const;
  };

  void add_spelling(std::string_view secret, Scope scope);
  void mask(const Needles& needles, std::string& text) const;

  mutable std::mutex mutex_;
  Needles all_;
  Needles named_;
  Needles certain_;
};

// Returns the secrets of this process. All that it prints or saves is masked with them.
Secrets& known_secrets();

}  // namespace oipcheck::harness
