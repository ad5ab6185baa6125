#include "harness/cli/sample_file.h"

#include "backends/codecs/json_reader.h"
#include "backends/codecs/rest_codec.h"
#include "backends/tensor/extensions.h"
#include "backends/tensor/text.h"

namespace oipcheck::harness {
namespace {

// A fixture may be written in JSON too, and YAML that is no JSON may start with a brace.
bool is_meant_as_a_body(const std::string& path, std::string_view text,
                        const Result<JsonDocument>& document) {
  if (document.ok()) {
    const auto has_key = [&](const char* key) { return document->root().find(key) != nullptr; };
    return has_key("inputs") || std::ranges::none_of(std::array{"cases", "models", "stubs"}, has_key);
  }
  if (fixtures::is_yaml(path) || text.find("cases") < text.find("\"inputs\"")) return false;
  const std::size_t start = text.find_first_not_of(" \t\r\n");
  return to_lower(path).ends_with(".json") || (start != std::string_view::npos && text[start] == '{');
}

fixtures::Position position_in(std::string_view text, std::size_t offset) {
  fixtures::Position at{1, 1};
  for (const char byte : text.substr(0, offset)) {
    const bool continues_a_character = (static_cast<unsigned char>(byte) & 0xc0) == 0x80;
    if (byte == '\n') {
      at = {at.line + 1, 1};
    } else if (!continues_a_character && byte != '\r') {
      ++at.column;
    }
  }
  return at;
}

// The parser names a byte, and an editor shows lines and columns.
fixtures::Diagnostic syntax_error(const std::string& path, std::string_view text, std::string_view error) {
  constexpr std::string_view kLead = "invalid JSON at byte ";
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff"))
    return {path, {}, "the file is in UTF-16; save it as UTF-8"};
  if (!error.starts_with(kLead)) return {path, {}, printable(error)};
  const std::size_t colon = error.find(':');
  const auto offset = parse_number<std::size_t>(error.substr(kLead.size(), colon - kLead.size()));
  return {path, position_in(text, offset.value_or(0)), "invalid JSON" + printable(error.substr(colon))};
}

// Returns the place of the input that the error starts with, or else the start of the body.
fixtures::Position position_of_error(std::string_view text, const JsonDocument& document,
                                     std::string_view error) {
  std::size_t offset = text.find_first_not_of(" \t\r\n");
  const JsonValue* inputs = document.root().find("inputs");
  if (inputs == nullptr) return position_in(text, offset);
  for (std::size_t index = 0; const JsonValue* input : inputs->children()) {
    const JsonValue* name = input->find("name");
    const bool is_named = name != nullptr && name->is(JsonValue::Kind::kString) && !name->text().empty();
    const std::string label = is_named ? cite(name->text()) : std::to_string(index);
    ++index;
    // The text of an object's first key starts after its quote.
    if (error.starts_with(fmt::format("input {}:", label)) && input->is(JsonValue::Kind::kObject) &&
        !input->descendants().empty())
      offset = document.offset_of(input->descendants().front()) - 1;
  }
  return position_in(text, offset);
}

Result<InferRequest> request_in(std::string_view text) {
  OIP_ASSIGN(RestRequest decoded, decode_rest_request({.json = text}));
  if (decoded.request.inputs.empty()) return invalid_argument("'inputs' is empty");
  std::set<std::string_view> names;
  for (const Tensor& input : decoded.request.inputs) {
    if (!names.insert(input.name).second)
      return invalid_argument("input {}: an earlier input has the same name", cite(input.name));
    if (in_shared_memory(input))
      return invalid_argument("input {}: a sample needs 'data', and cannot use shared memory",
                              cite(input.name));
  }
  return std::move(decoded.request);
}

}  // namespace

std::optional<fixtures::Suite> load_request_body(const std::string& path) {
  const Result<std::string> contents = read_disk_file(path, kMaxJsonBytes);
  // The loader of fixtures reads folders too, and says what is wrong with any other path.
  if (!contents.ok()) return std::nullopt;
  std::string_view text = *contents;
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  const Result<JsonDocument> document = JsonDocument::parse(text);
  if (!is_meant_as_a_body(path, text, document)) return std::nullopt;

  fixtures::Suite suite{.file_count = 1};
  if (!document.ok()) {
    suite.diagnostics.insert(syntax_error(path, text, document.status().message()));
  } else if (Result<InferRequest> request = request_in(text); request.ok()) {
    suite.cases.push_back({.file = path, .steps = {{.exchanges = {{*std::move(request)}}}}});
  } else {
    const std::string& error = request.status().message();
    suite.diagnostics.insert({path, position_of_error(text, *document, error), printable(error)});
  }
  return suite;
}

}  // namespace oipcheck::harness
