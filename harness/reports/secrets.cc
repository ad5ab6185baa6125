#include "harness/reports/secrets.h"

#include "backends/codecs/base64.h"
#include "backends/codecs/json_writer.h"

namespace oipcheck {
namespace {

// Anything shorter may be an ordinary word, and is taken for a secret only if its header's name says so.
constexpr std::size_t kTellingBytes = 8;

bool names_a_credential(std::string_view header) {
  constexpr std::array kWords{"auth", "token", "key", "secret", "cookie", "pass"};
  return std::ranges::any_of(
      kWords, [name = to_lower(header)](const char* word) { return name.find(word) != std::string::npos; });
}

}  // namespace

void Secrets::add(std::string_view secret) {
  if (secret.empty()) return;
  const std::string shown = printable(secret);
  const std::string json = JsonWriter().string(shown).take();
  secrets_.insert(secrets_.end(), {shown, json.substr(1, json.size() - 2), escape_path_segment(secret)});
}

// The value may be "Bearer TOKEN" or "a=TOKEN; b=TOKEN", and a server may repeat only the token.
void Secrets::add_header(std::string_view name, std::string_view value) {
  const bool credential = names_a_credential(name);
  if (to_lower(name) == "host" || (!credential && value.size() < kTellingBytes)) return;
  add(value);
  for (std::size_t at = 0; credential && (at = value.find_first_of(" =", at)) != std::string_view::npos;) {
    ++at;
    const std::string_view part = value.substr(at, value.find(';', at) - at);
    if (part.find_first_not_of('=') != std::string_view::npos) add(part);
  }
}

void Secrets::add_login(const Login& login) {
  add(login.password.empty() ? login.user : login.password);
  add(to_base64(login.user + ":" + login.password));
}

std::size_t Secrets::secret_bytes_at_start(std::string_view text) const {
  std::size_t longest = 0;
  for (const std::string& secret : secrets_) {
    const auto shared = static_cast<std::size_t>(std::ranges::mismatch(secret, text).in1 - secret.begin());
    if (shared >= std::min(secret.size(), kTellingBytes)) longest = std::max(longest, shared);
  }
  return longest;
}

void Secrets::mask(std::string& text) const {
  if (secrets_.empty()) return;
  std::string masked;
  for (std::string_view rest = text; !rest.empty();) {
    const std::size_t hidden = secret_bytes_at_start(rest);
    masked += hidden > 0 ? kMask : rest.substr(0, 1);
    rest.remove_prefix(std::max(hidden, std::size_t{1}));
  }
  text = std::move(masked);
}

void Secrets::mask(CaseResult& result) const {
  mask(result.reason);
  for (Finding& finding : result.findings) {
    mask(finding.message);
    for (ElementDifference& difference : finding.differences) mask(difference.actual);
    if (!finding.evidence) continue;
    for (std::string& line : finding.evidence->request) mask(line);
    for (std::string& line : finding.evidence->reply) mask(line);
    if (finding.evidence->http) mask(finding.evidence->http->url);
  }
}

void Secrets::mask(Case& scenario) const {
  Secrets all = *this;
  for (Step& step : scenario.steps) {
    for (Exchange& exchange : step.exchanges) {
      auto* raw = std::get_if<RawRest>(&exchange.request);
      for (auto& [name, value] : raw == nullptr ? std::span<Headers::value_type>() : raw->headers) {
        if (names_a_credential(name)) all.add_header(name, std::exchange(value, kMask));
      }
      for (SeenReply& seen : exchange.seen) {
        all.mask(seen.text);
        for (std::size_t at = 0; at < seen.body.size() && !all.secrets_.empty(); ++at) {
          const std::size_t hidden = all.secret_bytes_at_start(std::string_view(seen.body).substr(at));
          seen.body.replace(at, hidden, hidden, '*');
        }
      }
    }
  }
}

}  // namespace oipcheck
