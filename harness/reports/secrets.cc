#include "harness/reports/secrets.h"

#include <openssl/evp.h>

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

std::string base64(std::string_view bytes) {
  std::vector<unsigned char> text(bytes.size() / 3 * 4 + 5);
  const std::vector<unsigned char> input(bytes.begin(), bytes.end());
  return {text.begin(),
          text.begin() + EVP_EncodeBlock(text.data(), input.data(), static_cast<int>(input.size()))};
}

}  // namespace

void Secrets::add(std::string_view secret) {
  if (secret.empty()) return;
  const std::string shown = printable(secret);
  const std::string json = JsonWriter().string(shown).take();
  secrets_.insert(secrets_.end(), {shown, json.substr(1, json.size() - 2), escape_path_segment(secret)});
  std::ranges::sort(secrets_, std::greater<>(), &std::string::size);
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
  add(base64(login.user + ":" + login.password));
}

void Secrets::mask(std::string& text) const {
  for (const std::string& secret : secrets_) {
    const std::string_view start = std::string_view(secret).substr(0, kTellingBytes);
    for (std::size_t at = 0; (at = text.find(start, at)) != std::string::npos;
         at += std::string_view(kMask).size())
      text.replace(at, std::ranges::mismatch(secret, std::string_view(text).substr(at)).in1 - secret.begin(),
                   kMask);
  }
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

}  // namespace oipcheck
