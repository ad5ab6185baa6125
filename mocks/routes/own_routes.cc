#include "mocks/routes/own_routes.h"

#include "backends/codecs/json_tree.h"
#include "backends/codecs/rest_metadata.h"
#include "mocks/behaviours/behaviours.h"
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
      404, fmt::format("below {} are GET and DELETE requests, GET requests/count, GET calls, POST reset, and "
                       "GET, POST and DELETE stubs and faults",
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

RestAnswer serve_stubs(Service& service, const OwnCall& own, std::string_view body) {
  if (own.method == "DELETE") return removed(service.remove_stub(own.item), own);
  if (own.method == "POST" && !own.item) return created(service.add_stub(body));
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

RestAnswer read_journal(const Journal& journal, const OwnCall& own) {
  constexpr std::string_view kModelQuery = "?model=";
  // A misspelt filter must not make a count look right.
  const bool names_a_model =
      own.query.starts_with(kModelQuery) && own.query.find('&') == std::string_view::npos;
  if (!own.query.empty() && !names_a_model) return rest_error(400, "the only query is model=NAME");
  std::string model;
  if (names_a_model) model = unescape(replace_all(own.query.substr(kModelQuery.size()), "+", " "));
  if (own.subject == "calls" && !own.item) return {.body = {report_calls(journal, model)}};
  if (own.subject == "requests" && (!own.item || own.item == "count"))
    return {.body = {report_requests(journal, model, !own.item)}};
  return no_such_route();
}

}  // namespace

RestAnswer route_own_call(Service& service, const RestCall& call) {
  const OwnCall own = own_call_in(call);
  if (!service.control.is_on && (own.subject == "stubs" || own.subject == "faults" || own.subject == "calls"))
    return rest_error(403, "this route is off; a mock that listens beyond loopback needs --allow-control");
  if (const Status access = check_is_no_web_page(service.control, call.headers); !access.ok())
    return rest_error(403, access.message());
  if (own.method == "GET" && (own.subject == "requests" || own.subject == "calls"))
    return read_journal(service.journal, own);
  if (!own.query.empty()) return rest_error(400, "only the routes that read the journal take a query");
  if (own.subject == "stubs") return serve_stubs(service, own, call.body);
  if (own.subject == "faults") return serve_faults(service, own, call.body);
  if (own.item) return no_such_route();
  if (own.method == "DELETE" && own.subject == "requests") {
    service.journal.clear();
    return done();
  }
  if (own.method != "POST" || own.subject != "reset") return no_such_route();
  const Status status = service.reset();
  return status.ok() ? done() : rest_error(503, status.message());
}

}  // namespace oipcheck::mocks
