#include "harness/reports/secrets.h"

#include <algorithm>

#include "backends/codecs/base64.h"
#include "backends/tensor/datatype.h"
#include "backends/tensor/element.h"
#include "harness/reports/spellings.h"

namespace oipcheck::harness {
namespace {

// Anything shorter may be an ordinary word, and is taken for a secret only if its header's name says so.
constexpr std::size_t kTellingBytes = sizeof(std::uint64_t);
// A reading takes many times the room of its text. Replies that spell a credential oddly are short ones.
constexpr std::size_t kMaxRespeltBytes = std::size_t{4} << 20;

bool is_a_scheme(std::string_view word) {
  const std::string lower = to_lower(word);
  return lower == "bearer" || lower == "basic" || lower == "token";
}

bool is_a_public_header(std::string_view name) {
  const std::string lower = to_lower(name);
  return lower == "host" || lower == "user-agent" || lower.starts_with("accept") ||
         lower.starts_with("content-");
}

// Whether a flag's value is likely to be a credential, though oipcheck has no such flag.
bool is_a_foreign_flag(std::string_view flag) {
  const bool ours = flag == "--key" || flag == "--tls-key" || flag == "--journal-credentials";
  return flag.starts_with("--") && !ours && names_a_credential(flag);
}

std::optional<transport::Login> login_in(std::string_view word) {
  if (word.find(':') > word.find('@') || word.find('@') == std::string_view::npos) return std::nullopt;
  // This may be an address of gRPC, so its own scheme is left out.
  if (const std::size_t scheme = word.find("://"); scheme != std::string_view::npos)
    word.remove_prefix(scheme + 3);
  const Result<transport::BaseUrl> url = transport::parse_base_url(std::string(word));
  return url.ok() ? url->login : std::nullopt;
}

// As in "X-Api-Key: VALUE", but not in "auth-gateway:8000".
bool is_a_secret_header(std::string_view word) {
  const std::size_t colon = word.find(':');
  if (colon == std::string_view::npos) return false;
  const std::string_view name = word.substr(0, colon);
  const std::string_view value = word.substr(colon + 1);
  const bool is_a_port = parse_number<std::uint16_t>(value.substr(0, value.find('/'))).has_value();
  return names_a_credential(name) && name.find_first_of("/.") == std::string_view::npos && !is_a_port;
}

}  // namespace

void Secrets::Needles::add(std::string_view secret) {
  if (secret.empty()) return;
  if (secret.size() < kTellingBytes && std::ranges::count(short_secrets, secret) == 0)
    short_secrets.emplace_back(secret);
  first_bytes.set(static_cast<unsigned char>(secret.front()));
  for (; secret.size() >= kTellingBytes; secret.remove_prefix(1)) {
    long_pieces.insert(load<std::uint64_t>(secret));
    first_bytes.set(static_cast<unsigned char>(secret.front()));
  }
}

std::size_t Secrets::Needles::match_at_start(std::string_view text) const {
  if (!first_bytes.test(static_cast<unsigned char>(text.front()))) return 0;
  if (text.size() >= kTellingBytes && long_pieces.contains(load<std::uint64_t>(text))) return kTellingBytes;
  std::size_t longest = 0;
  for (const std::string& secret : short_secrets) {
    if (text.starts_with(secret)) longest = std::max(longest, secret.size());
  }
  return longest;
}

std::vector<bool> Secrets::Needles::find_in(std::string_view text) const {
  std::vector<bool> hidden;
  if (first_bytes.none()) return hidden;
  const auto hide = [&](std::size_t begin, std::size_t end) {
    hidden.resize(text.size());
    for (std::size_t at = begin; at < end; ++at) hidden[at] = true;
  };
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (const std::size_t size = match_at_start(text.substr(at)); size > 0) hide(at, at + size);
  }
  const std::string_view start = text.substr(0, kMaxRespeltBytes);
  for (const Reading& reading : {read_escapes(start), read_hex_digits(start, 0), read_hex_digits(start, 1)}) {
    for (std::size_t at = 0; at < reading.bytes.size(); ++at) {
      const std::size_t size = match_at_start(std::string_view(reading.bytes).substr(at));
      if (size > 0) hide(reading.places[at].begin, reading.places[at + size - 1].end);
    }
  }
  return hidden;
}

void Secrets::add_spelling(std::string_view secret, Scope scope) {
  const std::scoped_lock lock(mutex_);
  // A backslash of its own is lost wherever escapes are read.
  for (const std::string& spelling : {std::string(secret), read_escapes(secret).bytes}) {
    all_.add(spelling);
    if (scope == Scope::kNamed) named_.add(spelling);
  }
}

void Secrets::add(std::string_view secret) {
  add_spelling(secret, Scope::kNamed);
  if (secret.size() < kTellingBytes) return;
  // Base64 spells the same bytes in three ways, depending on how many come before them.
  for (std::size_t skipped = 0; skipped < 3; ++skipped)
    add_spelling(to_base64(std::string(secret.substr(skipped))), Scope::kNamed);
  const std::scoped_lock lock(mutex_);
  certain_.add(secret);
}

// The value may be "Bearer TOKEN" or "a=TOKEN; b=TOKEN", and a server may repeat only the token.
void Secrets::add_header(std::string_view name, std::string_view value) {
  if (!names_a_credential(name)) {
    if (!is_a_public_header(name) && value.size() >= kTellingBytes) add_spelling(value, Scope::kPossibleToo);
    return;
  }
  add(value);
  for (std::size_t at = 0; (at = value.find_first_of(" =", at)) != std::string_view::npos;) {
    ++at;
    const std::string_view part = value.substr(at, value.find(';', at) - at);
    // Beside its secret, a cookie has such parts as "v=1".
    if (part.find_first_not_of('=') != std::string_view::npos &&
        (part.size() >= kTellingBytes || value.find(';') == std::string_view::npos))
      add(part);
  }
}

void Secrets::add_login(const transport::Login& login) {
  add(login.password.empty() ? login.user : login.password);
  add(to_base64(login.user + ":" + login.password));
}

void Secrets::add_arguments(std::span<const std::string> arguments) {
  bool value_follows = false;
  for (std::string_view word : arguments) {
    // Without quotes, a shell cuts "Authorization: Bearer TOKEN" into three words.
    if (value_follows && is_a_scheme(word)) continue;
    if (std::exchange(value_follows, false) && !word.starts_with("--")) add_header("Authorization", word);
    if (word.starts_with("-")) {
      const std::size_t equals = word.find('=');
      if (is_a_foreign_flag(word.substr(0, equals))) {
        value_follows = equals == std::string_view::npos;
        if (!value_follows) add(word.substr(equals + 1));
        continue;
      }
      if (word.starts_with("--") && equals != std::string_view::npos) word.remove_prefix(equals + 1);
    }
    const std::size_t colon = word.find(':');
    const std::string_view name = word.substr(0, colon);
    if (const std::optional<transport::Login> login = login_in(word)) {
      add_login(*login);
    } else if (is_a_secret_header(word)) {
      add_header(name, trim(word.substr(colon + 1)));
      value_follows = colon + 1 == word.size() || is_a_scheme(word.substr(colon + 1));
    } else if (word.find(' ') != std::string_view::npos && is_a_scheme(word.substr(0, word.find(' ')))) {
      add_header("Authorization", word);
    }
  }
}

void Secrets::mask(const Needles& needles, std::string& text) const {
  const std::scoped_lock lock(mutex_);
  const std::vector<bool> hidden = needles.find_in(text);
  if (hidden.empty()) return;
  std::string masked;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (!hidden[at]) masked += text[at];
    if (hidden[at] && (at == 0 || !hidden[at - 1])) masked += kMask;
  }
  text = std::move(masked);
}

void Secrets::mask(std::string& text) const { mask(all_, text); }

void Secrets::mask_the_certain(std::string& text) const { mask(certain_, text); }

bool Secrets::blot(std::span<char> bytes, Scope scope) const {
  const std::scoped_lock lock(mutex_);
  const Needles& needles = scope == Scope::kNamed ? named_ : all_;
  const std::vector<bool> hidden = needles.find_in({bytes.data(), bytes.size()});
  for (std::size_t at = 0; at < hidden.size(); ++at) {
    if (hidden[at]) bytes[at] = '*';
  }
  return !hidden.empty();
}

bool Secrets::empty() const {
  const std::scoped_lock lock(mutex_);
  return all_.first_bytes.none();
}

Secrets& known_secrets() {
  static Secrets secrets;
  return secrets;
}

}  // namespace oipcheck::harness
