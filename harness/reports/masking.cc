#include "harness/reports/masking.h"

#include <re2/re2.h>

#include <ostream>

#include "backends/codecs/json_reader.h"
#include "backends/models/stub.h"
#include "backends/tensor/element.h"

namespace oipcheck::harness {
namespace {

void add_if_secret(std::string_view name, std::string_view value, Secrets& secrets) {
  constexpr std::size_t kLeastBytes = 8;
  // A saved failure has stars in the place of the value.
  const bool is_blotted = value.find_first_not_of('*') == std::string_view::npos;
  if (value.size() >= kLeastBytes && !is_blotted && names_a_secret_parameter(name)) secrets.add(value);
}

void add_secrets_of(const Parameters& parameters, Secrets& secrets) {
  for (const auto& [name, value] : parameters) {
    if (const auto* text = std::get_if<std::string>(&value)) add_if_secret(name, *text, secrets);
  }
}

void add_secrets_of_query(std::string_view path, Secrets& secrets) {
  for (const std::string& value : credentials_in_query(path)) add_if_secret("secret", value, secrets);
}

// A member's value follows its name, however deep it lies. The body need not be valid JSON.
void add_secrets_of_json(std::string_view body, Secrets& secrets) {
  static const re2::RE2 kMember(R"re("([\w-]+)"\s*:\s*"((?:[^"\\]|\\.)*))re", re2::RE2::Latin1);
  const Result<JsonDocument> document = JsonDocument::parse(body);
  if (!document.ok()) {
    re2::StringPiece rest(body.data(), body.size());
    for (std::string name, value; re2::RE2::FindAndConsume(&rest, kMember, &name, &value);)
      add_if_secret(name, value, secrets);
    return;
  }
  const std::span<const JsonValue> values = document->root().descendants();
  for (std::size_t i = 0; i + 1 < values.size(); ++i) {
    if (values[i].is(JsonValue::Kind::kString) && values[i + 1].is(JsonValue::Kind::kString))
      add_if_secret(values[i].text(), values[i + 1].text(), secrets);
  }
}

// Visits every text of a case that a credential could be in. Lengths are kept, and with them the framing.
class Blotter {
 public:
  explicit Blotter(const Secrets& secrets, Secrets::Scope scope = Secrets::Scope::kPossibleToo)
      : secrets_(secrets), scope_(scope) {}

  bool found_any() const { return found_any_; }

  void blot(std::string& text) { blot_bytes(text); }

  template <typename T>
  void blot(std::optional<T>& value) {
    if (value) blot(*value);
  }

  template <typename T>
  void blot(std::vector<T>& items) {
    for (T& item : items) blot(item);
  }

  void blot(Headers& headers) {
    for (auto& [name, value] : headers) {
      if (names_a_credential(name)) value = kMask;
      blot(value);
    }
  }

  void blot(Parameters& parameters) {
    for (auto& [name, value] : parameters) {
      if (auto* text = std::get_if<std::string>(&value)) blot(*text);
    }
  }

  void blot(Tensor& tensor) {
    blot(tensor.name);
    blot(tensor.parameters);
    // Some models take and give text as single bytes.
    if (tensor.datatype == DataType::kUint8 || tensor.datatype == DataType::kInt8) blot(tensor.bytes);
    if (tensor.datatype != DataType::kBytes) return;
    for (ElementCursor cursor(tensor); !cursor.done();) {
      const std::string_view element = cursor.next();
      blot_bytes(std::span(tensor.bytes).subspan(element.data() - tensor.bytes.data(), element.size()));
    }
  }

  void blot(InferRequest& request) {
    blot(request.id);
    blot(request.parameters);
    blot(request.inputs);
    for (RequestedOutput& output : request.outputs) blot(output.parameters);
  }

  void blot(RawRest& request) {
    const std::size_t query = std::min(request.path.find('?'), request.path.size());
    blot_bytes(std::span(request.path).subspan(query));
    blot(request.headers);
    blot(request.body);
  }

  void blot(RawGrpc& request) { blot(request.body); }

  void blot(GenerateRequest& request) { blot(request.body); }

  void blot(fixtures::ExpectedTensor& expected) { blot(expected.tensor); }

  void blot(fixtures::ExpectedReply& expected) {
    if (expected.error) blot(expected.error->contains);
    blot(expected.outputs);
    blot(expected.id);
    blot(expected.parameters);
    blot(expected.any_of);
    blot(expected.headers);
    blot(expected.body);
    if (expected.body_in_part) blot(expected.body_in_part->contains);
    blot(expected.binary);
  }

  void blot(fixtures::SeenReply& seen) {
    secrets_.mask(seen.text);
    blot(seen.body);
    blot(seen.headers);
  }

  void blot(fixtures::Exchange& exchange) {
    std::visit([this](auto& request) { blot(request); }, exchange.request);
    blot(exchange.expect);
    blot(exchange.responses);
    blot(exchange.of_the_stream.each);
    if (exchange.of_the_stream.text) {
      blot(exchange.of_the_stream.text->whole);
      blot(exchange.of_the_stream.text->part.contains);
    }
    blot(exchange.seen);
  }

  void blot(backends::Stub& stub) {
    blot(stub.id);
    blot(stub.parameters);
    for (auto& [name, pattern] : stub.headers) {
      blot(pattern.whole);
      blot(pattern.part);
    }
    for (backends::InputPattern& input : stub.inputs) {
      if (!input.bytes) continue;
      Tensor tensor{input.name, input.datatype.value(), input.shape.value(), *std::move(input.bytes)};
      blot(tensor);
      input.bytes = std::move(tensor.bytes);
    }
    for (Result<InferResponse>& response : stub.responses) {
      if (response.ok()) {
        blot(response->parameters);
        blot(response->outputs);
        continue;
      }
      std::string message = response.status().message();
      blot(message);
      response = Status(response.status().code(), std::move(message));
    }
  }

  void blot(fixtures::Case& scenario) {
    for (fixtures::Step& step : scenario.steps) blot(step.exchanges);
    if (scenario.probe) blot(scenario.probe->sample);
    for (backends::ModelSpec& model : scenario.models) {
      if (!model.stubs) continue;
      std::vector<backends::Stub> stubs = model.stubs->all();
      blot(stubs);
      model.stubs = std::make_shared<const backends::StubTable>(std::move(stubs));
    }
  }

 private:
  void blot_bytes(std::span<char> bytes) {
    if (secrets_.blot(bytes, scope_)) found_any_ = true;
  }

  const Secrets& secrets_;
  Secrets::Scope scope_;
  bool found_any_ = false;
};

// A possible secret that the case itself sends is an ordinary word, and stars would change what the case
// asks.
void blot_failure(const Secrets& secrets, fixtures::Case& failure) {
  Blotter(secrets, Secrets::Scope::kNamed).blot(failure);
  Blotter probe(secrets);
  for (const fixtures::Step& step : failure.steps) {
    for (const fixtures::Exchange& exchange : step.exchanges)
      std::visit([&](auto copy) { probe.blot(copy); }, exchange.request);
  }
  if (!probe.found_any()) Blotter(secrets).blot(failure);
}

void mask(const Secrets& secrets, conformance::Finding& finding) {
  secrets.mask(finding.message);
  for (conformance::ElementDifference& difference : finding.differences) {
    secrets.mask(difference.expected);
    secrets.mask(difference.actual);
  }
  if (finding.errors) {
    auto errors = std::make_shared<conformance::TensorErrors>(*finding.errors);
    secrets.mask(errors->tensor);
    finding.errors = std::move(errors);
  }
  if (!finding.evidence) return;
  for (std::string& line : finding.evidence->request) secrets.mask(line);
  for (std::string& line : finding.evidence->reply) secrets.mask(line);
  if (!finding.evidence->http) return;
  transport::Sent& sent = *finding.evidence->http;
  secrets.mask(sent.url);
  Blotter(secrets).blot(sent.headers);
  secrets.blot(sent.body);
}

}  // namespace

// Stricter than for headers, since models have such parameters as `key` and `stop_token`.
bool names_a_secret_parameter(std::string_view name) {
  constexpr std::array kEndings{"apikey",        "accesskey", "accesstoken", "authtoken",    "apitoken",
                                "authorization", "password",  "secret",      "secretkey",    "credential",
                                "credentials",   "hftoken",   "bearertoken", "sessiontoken", "refreshtoken",
                                "privatekey",    "passwd",    "jwt",         "cookie"};
  std::string letters = to_lower(name);
  std::erase_if(letters, [](char letter) { return letter == '_' || letter == '-'; });
  return letters == "token" || letters == "auth" ||
         std::ranges::any_of(kEndings, [&](const char* ending) { return letters.ends_with(ending); });
}

bool is_named_as_a_secret(const Tensor& tensor) {
  // A language model may well have a tensor called `token`.
  return tensor.datatype == DataType::kBytes && to_lower(tensor.name) != "token" &&
         names_a_secret_parameter(tensor.name);
}

std::vector<std::string> credentials_in_query(std::string_view path) {
  std::vector<std::string> values;
  for (std::size_t at = path.find('?'); at != std::string_view::npos;) {
    const std::size_t end = path.find('&', ++at);
    const std::string_view pair = path.substr(at, end - at);
    const std::string_view name = pair.substr(0, pair.find('='));
    if (name.size() < pair.size() && (name == "key" || names_a_secret_parameter(name)))
      values.push_back(unescape(pair.substr(name.size() + 1)));
    at = end;
  }
  return values;
}

bool holds_a_secret(const Secrets& secrets, std::vector<Tensor> tensors) {
  Blotter blotter(secrets, Secrets::Scope::kNamed);
  blotter.blot(tensors);
  return blotter.found_any();
}

bool holds_a_secret(const Secrets& secrets, fixtures::Exchange exchange) {
  Blotter blotter(secrets, Secrets::Scope::kNamed);
  blotter.blot(exchange);
  return blotter.found_any();
}

void add_secrets_of(const fixtures::Case& scenario, Secrets& secrets) {
  for (const fixtures::Step& step : scenario.steps) {
    for (const fixtures::Exchange& exchange : step.exchanges) {
      if (const auto* request = std::get_if<InferRequest>(&exchange.request)) {
        add_secrets_of(request->parameters, secrets);
        for (const Tensor& input : request->inputs) add_secrets_of(input.parameters, secrets);
      } else if (const auto* generate = std::get_if<GenerateRequest>(&exchange.request)) {
        add_secrets_of_json(generate->body, secrets);
      } else if (const auto* raw = std::get_if<RawRest>(&exchange.request)) {
        add_secrets_of_query(raw->path, secrets);
        add_secrets_of_json(raw->body, secrets);
        for (const auto& [name, value] : raw->headers) {
          // A saved failure has the mask in the place of the value.
          if (names_a_credential(name) && value != kMask) secrets.add_header(name, value);
        }
      }
    }
  }
}

void mask(const Secrets& secrets, CaseResult& result) {
  if (secrets.empty()) return;
  secrets.mask(result.reason);
  std::set<std::string> caveats;
  for (std::string caveat : result.caveats) {
    secrets.mask(caveat);
    caveats.insert(std::move(caveat));
  }
  result.caveats = std::move(caveats);
  for (conformance::Finding& finding : result.findings) mask(secrets, finding);
  Blotter(secrets).blot(result.outputs);
  for (fixtures::Case& failure : result.failures) blot_failure(secrets, failure);
}

class MaskedStream::Buffer final : public std::streambuf {
 public:
  Buffer(std::streambuf& original, const Secrets& secrets, Masker masker)
      : original_(original), secrets_(secrets), masker_(masker) {}

 private:
  std::streamsize xsputn(const char* text, std::streamsize size) override {
    const std::scoped_lock lock(mutex_);
    pending_.append(text, size);
    return !pending_.ends_with('\n') || pass_on() ? size : 0;
  }

  int_type overflow(int_type letter) override {
    if (letter == traits_type::eof()) return traits_type::not_eof(letter);
    const char byte = traits_type::to_char_type(letter);
    return xsputn(&byte, 1) == 1 ? letter : traits_type::eof();
  }

  int sync() override {
    const std::scoped_lock lock(mutex_);
    return pass_on() ? original_.pubsync() : -1;
  }

  bool pass_on() {
    std::string text = std::exchange(pending_, {});
    (secrets_.*masker_)(text);
    return original_.sputn(text.data(), std::ssize(text)) == std::ssize(text);
  }

  std::streambuf& original_;
  const Secrets& secrets_;
  Masker masker_;
  std::mutex mutex_;
  std::string pending_;
};

MaskedStream::MaskedStream(std::ostream& stream, const Secrets& secrets, Masker masker)
    : stream_(stream),
      original_(stream.rdbuf()),
      buffer_(std::make_unique<Buffer>(*original_, secrets, masker)) {
  stream_.rdbuf(buffer_.get());
}

MaskedStream::~MaskedStream() {
  buffer_->pubsync();
  stream_.rdbuf(original_);
}

}  // namespace oipcheck::harness
