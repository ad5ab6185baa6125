#include "mocks/routes/journal_routes.h"

#include "backends/tensor/text.h"
#include "fixtures/format/wire_support.h"

namespace oipcheck::mocks {
namespace {

// Returns a client's text, with any bytes that are not UTF-8 spelt out.
std::string as_text(const std::string& bytes) { return is_utf8(bytes) ? bytes : printable(bytes); }

// Writes `data` where strict JSON can hold it, and otherwise `hex`, as in a fixture.
void write_input(const Tensor& input, bool has_bytes, JsonWriter& json) {
  json.begin_object().key("name").string(input.name).key("datatype").string(name_of(input.datatype));
  write_json_shape(input.shape, json.key("shape"));
  write_parameters(input.parameters, json);
  const bool whole = has_bytes && check_layout(input.datatype, input.shape, input.bytes).ok();
  // The copy has no content type, so that NaN is never written as null.
  const Tensor plain{input.name, input.datatype, input.shape, whole ? input.bytes : ""};
  if (whole &&
      fixtures::wire_support_for(plain, Wire::kRestJson).level != fixtures::WireSupport::Level::kImpossible) {
    static_cast<void>(write_json_data(plain, JsonLayout::kFlat, json.key("data")));
  } else if (!input.bytes.empty()) {
    json.key("hex").string(to_hex(input.bytes));
  }
  json.end_object();
}

void write_entry(const JournalEntry& entry, JsonWriter& json) {
  const InferRequest& request = entry.request;
  json.begin_object().key("number").integer(entry.number).key("wire").string(name_of(entry.arrival.wire));
  json.key("streamed").boolean(entry.arrival.streamed);
  json.key("model")
      .string(as_text(request.model))
      .key("version")
      .string(as_text(request.version))
      .key("id")
      .string(request.id);
  std::map<std::string, std::string> headers;
  for (const auto& [name, value] : entry.arrival.headers) {
    const auto [place, is_first] = headers.try_emplace(as_text(to_lower(name)), as_text(value));
    if (!is_first) place->second += ", " + as_text(value);
  }
  json.key("headers").begin_object();
  for (const auto& [name, value] : headers) json.key(name).string(value);
  json.end_object();
  write_parameters(request.parameters, json);
  json.key("inputs").begin_array();
  for (const Tensor& input : request.inputs) write_input(input, entry.has_bytes, json);
  json.end_array().key("outputs").begin_array();
  for (const RequestedOutput& output : request.outputs) {
    write_parameters(output.parameters, json.begin_object().key("name").string(output.name));
    json.end_object();
  }
  json.end_array();
  if (!entry.error.empty()) json.key("error").string(printable(entry.error));
  if (entry.made_up) json.key("made_up").boolean(true);
  json.end_object();
}

RestBody report(const Journal& journal, const std::string& model, bool with_entries) {
  // The entries are read first, so that the count is never the smaller.
  std::vector<std::shared_ptr<const JournalEntry>> entries;
  if (with_entries) entries = journal.entries(model);
  JsonWriter json;
  json.begin_object().key("count").integer(journal.count(model));
  if (with_entries) {
    json.key("requests").begin_array();
    for (const auto& entry : entries) write_entry(*entry, json);
    json.end_array();
  }
  return {json.end_object().take()};
}

}  // namespace

RestAnswer route_own_call(Service& service, const RestCall& call) {
  constexpr std::string_view kModelQuery = "?model=";
  const std::string_view path = call.target.substr(0, call.target.find('?'));
  const std::string_view query = call.target.substr(path.size());
  const std::string route = fmt::format("{} {}", call.method, path.substr(kOwnRoutes.size()));
  const bool reads = route == "GET requests" || route == "GET requests/count";
  // A misspelt filter must not make a count look right.
  const bool names_a_model = query.starts_with(kModelQuery) && query.find('&') == std::string_view::npos;
  if (!query.empty() && (!reads || !names_a_model))
    return rest_error(400, "the only query is model=NAME, on the routes that read requests");
  if (reads) {
    std::string model;
    if (names_a_model) model = unescape(replace_all(query.substr(kModelQuery.size()), "+", " "));
    return {.body = report(service.journal, model, route == "GET requests")};
  }
  if (route == "DELETE requests") {
    service.journal.clear();
  } else if (route != "POST reset") {
    return rest_error(
        404, fmt::format("below {} are GET requests, GET requests/count, DELETE requests and POST reset",
                         kOwnRoutes));
  } else if (const Status status = service.reset(); !status.ok()) {
    return rest_error(503, status.message());
  }
  return {.body = {"{}"}};
}

}  // namespace oipcheck::mocks
