#include "mocks/routes/own_routes.h"

#include "backends/codecs/json_tree.h"
#include "backends/codecs/rest_metadata.h"
#include "mocks/behaviours/behaviours.h"
#include "mocks/repository/model_manager.h"
#include "mocks/routes/control_access.h"
#include "mocks/routes/journal_report.h"

namespace oipcheck::mocks {
namespace {

// The parts of a call such as "DELETE /oipcheck/stubs/3".
struct OwnCall {
  std::string_view method;
  std::string_view subject;
  std::optional<std::string_view> item;
  std::string_view query;
};

OwnCall own_call_in(const RestCall& call) {
  std::string_view path = call.target.substr(0, call.target.find('?'));
  OwnCall own{.method = call.method, .query = call.target.substr(path.size())};
  path.remove_prefix(kOwnRoutes.size());
  own.subject = path.substr(0, path.find('/'));
  if (own.subject != path) own.item = path.substr(own.subject.size() + 1);
  return own;
}

RestAnswer no_such_route() {
  return rest_error(
      404, fmt::format("below {} are GET and DELETE requests, GET requests/count, GET calls, GET models, "
                       "POST reset, and GET, POST and DELETE stubs and faults",
                       kOwnRoutes));
}

RestAnswer done() { return {.body = {"{}"}}; }

RestAnswer created(const Result<std::string>& id) {
  if (!id.ok()) return rest_error(http_status_of(id.status().code()), id.status().message());
  return {201, {JsonWriter().begin_object().key("id").string(*id).end_object().take()}};
}

RestAnswer removed(bool was_there, const OwnCall& own) {
  if (was_there || !own.item) return done();
  return rest_error(404, fmt::format("none of the added {} has the id {}", own.subject, cite(*own.item)));
}

Result<std::string> add_stub(Service& service, const RestCall& call) {
  OIP_ASSIGN(const RestParts parts, split_rest_body(call.body, call.json_length));
  return service.add_stub(parts.json, parts.binary);
}

RestAnswer serve_stubs(Service& service, const OwnCall& own, const RestCall& call) {
  if (own.method == "DELETE") return removed(service.remove_stub(own.item), own);
  if (own.method == "POST" && !own.item) return created(add_stub(service, call));
  if (own.method != "GET" || own.item) return no_such_route();
  JsonWriter json;
  json.begin_object().key("stubs").begin_array();
  for (const auto& added : service.added_stubs.all()) {
    JsonTree stub = JsonTree::parse(added->json);
    stub.set("id", JsonWriter().string(added->id).take());
    json.token(stub.dump());
  }
  return {.body = {json.end_array().end_object().take()}};
}

Result<std::string> add_fault(Service& service, std::string_view body) {
  const Result<JsonDocument> document = JsonDocument::parse(body);
  const bool is_an_object = document.ok() && document->root().is(JsonValue::Kind::kObject);
  const JsonValue* text = is_an_object ? document->root().find("fault") : nullptr;
  if (text == nullptr || !text->is(JsonValue::Kind::kString) || document->root().children().size() != 2)
    return invalid_argument("the body must be like {}", R"({"fault": "status=429@1-2"})");
  OIP_ASSIGN(Behaviour fault, parse_fault(text->text()));
  return service.behaviours.add(std::move(fault), std::string(text->text()));
}

RestAnswer serve_faults(Service& service, const OwnCall& own, std::string_view body) {
  if (own.method == "DELETE") return removed(service.behaviours.remove(own.item), own);
  if (own.method == "POST" && !own.item) return created(add_fault(service, body));
  if (own.method != "GET" || own.item) return no_such_route();
  JsonWriter json;
  json.begin_object().key("faults").begin_array();
  for (const auto& [id, text] : service.behaviours.added())
    json.begin_object().key("fault").string(text).key("id").string(id).end_object();
  return {.body = {json.end_array().end_object().take()}};
}

// A misspelt or repeated filter must not make a count look right.
std::optional<JournalQuery> parse_journal_query(std::string_view text) {
  constexpr std::string_view kModel = "model=";
  constexpr std::string_view kHex = "hex=";
  JournalQuery query;
  bool names_a_model = false;
  while (!text.empty()) {
    text.remove_prefix(1);  // This is the question mark or an ampersand.
    const std::string_view part = text.substr(0, text.find('&'));
    text.remove_prefix(part.size());
    if (part.starts_with(kModel) && !names_a_model) {
      names_a_model = true;
      query.model = unescape(replace_all(part.substr(kModel.size()), "+", " "));
    } else if (part.starts_with(kHex) && !query.max_hex_bytes) {
      query.max_hex_bytes = parse_number<std::size_t>(part.substr(kHex.size()));
      if (!query.max_hex_bytes) return std::nullopt;
    } else {
      return std::nullopt;
    }
  }
  return query;
}

RestAnswer read_journal(const Journal& journal, const OwnCall& own) {
  const std::optional<JournalQuery> query = parse_journal_query(own.query);
  if (!query) return rest_error(400, "the only queries are model=NAME and hex=BYTES");
  if (own.subject == "calls" && !own.item) return {.body = {report_calls(journal, *query)}};
  if (own.subject == "requests" && (!own.item || own.item == "count"))
    return {.body = {report_requests(journal, *query, !own.item)}};
  return no_such_route();
}

RestAnswer list_models(const ModelManager& manager) {
  JsonWriter json;
  json.begin_object().key("models").begin_array();
  for (const std::string& name : manager.all_names()) {
    if (is_utf8(name)) json.string(name);
  }
  return {.body = {json.end_array().end_object().take()}};
}

}  // namespace

RestAnswer route_own_call(Service& service, const RestCall& call) {
  const OwnCall own = own_call_in(call);
  if (!service.control.is_on && (own.subject == "stubs" || own.subject == "faults" ||
                                 own.subject == "calls" || own.subject == "models"))
    return rest_error(403, "this route is off; a mock that listens beyond loopback needs --allow-control");
  if (const Status access = check_is_no_web_page(service.control, call.headers); !access.ok())
    return rest_error(403, access.message());
  if (own.method == "GET" && (own.subject == "requests" || own.subject == "calls"))
    return read_journal(service.journal, own);
  if (!own.query.empty()) return rest_error(400, "only the routes that read the journal take a query");
  if (own.subject == "stubs") return serve_stubs(service, own, call);
  if (own.subject == "faults") return serve_faults(service, own, call.body);
  if (own.item) return no_such_route();
  if (own.method == "GET" && own.subject == "models" && service.manager != nullptr)
    return list_models(*service.manager);
  if (own.method == "DELETE" && own.subject == "requests") {
    service.journal.clear();
    return done();
  }
  if (own.method != "POST" || own.subject != "reset") return no_such_route();
  const Status status = service.reset();
  return status.ok() ? done() : rest_error(503, status.message());
}

}  // namespace oipcheck::mocks
