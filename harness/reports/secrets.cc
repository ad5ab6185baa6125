#include "harness/reports/secrets.h"

#include "backends/codecs/base64.h"
#include "backends/codecs/json_writer.h"
#include "backends/models/stub.h"
#include "backends/tensor/element.h"

namespace oipcheck {
namespace {

// Anything shorter may be an ordinary word, and is taken for a secret only if its header's name says so.
constexpr std::size_t kTellingBytes = 8;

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
    // Beside its secret, a cookie has such parts as "v=1".
    if (part.find_first_not_of('=') != std::string_view::npos &&
        (part.size() >= kTellingBytes || value.find(';') == std::string_view::npos))
      add(part);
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

void Secrets::blot(std::span<char> bytes) const {
  for (std::size_t at = 0; at < bytes.size() && !secrets_.empty(); ++at)
    std::ranges::fill(bytes.subspan(at, secret_bytes_at_start({&bytes[at], bytes.size() - at})), '*');
}

void Secrets::blot(Tensor& tensor) const {
  for (ElementCursor cursor(tensor); tensor.datatype == DataType::kBytes && !cursor.done();) {
    const std::string_view element = cursor.next();
    blot(std::span(tensor.bytes).subspan(element.data() - tensor.bytes.data(), element.size()));
  }
}

void Secrets::blot(ExpectedReply& expected) const {
  for (ExpectedReply& alternative : expected.any_of) blot(alternative);
  for (ExpectedTensor& output : expected.outputs ? *expected.outputs : std::span<ExpectedTensor>())
    blot(output.tensor);
}

void Secrets::blot(Exchange& exchange) const {
  if (auto* request = std::get_if<InferRequest>(&exchange.request)) {
    for (Tensor& input : request->inputs) blot(input);
  }
  blot(exchange.expect);
  for (ExpectedReply& response : exchange.responses ? *exchange.responses : std::span<ExpectedReply>())
    blot(response);
  for (SeenReply& seen : exchange.seen) {
    mask(seen.text);
    blot(seen.body);
    for (auto& [name, value] : seen.headers) blot(value);
  }
}

void Secrets::blot(ModelSpec& model) const {
  if (!model.stubs) return;
  std::vector<Stub> stubs = *model.stubs;
  for (Stub& stub : stubs) {
    for (Result<InferResponse>& response : stub.responses) {
      for (Tensor& output : response.ok() ? response->outputs : std::span<Tensor>()) blot(output);
    }
  }
  model.stubs = std::make_shared<const std::vector<Stub>>(std::move(stubs));
}

void Secrets::take_from(Case& scenario) {
  for (Step& step : scenario.steps) {
    for (Exchange& exchange : step.exchanges) {
      auto* raw = std::get_if<RawRest>(&exchange.request);
      for (auto& [name, value] : raw == nullptr ? std::span<Headers::value_type>() : raw->headers) {
        if (names_a_credential(name)) add_header(name, std::exchange(value, kMask));
      }
    }
  }
  for (Step& step : scenario.steps) {
    for (Exchange& exchange : step.exchanges) blot(exchange);
  }
  for (ModelSpec& model : scenario.models) blot(model);
}

}  // namespace oipcheck
