// The rules of `generate` and `generate_stream` that one reply can show. They follow Triton, and accept what
// the specification has otherwise.
#include "backends/codecs/event_stream.h"
#include "backends/codecs/generate_codec.h"
#include "conformance/checks/inspection.h"

namespace oipcheck::conformance {
namespace {

void inspect_media_type(Inspection& inspection, std::string_view wanted) {
  const std::string_view type = find_header(inspection.reply.headers, "Content-Type").value_or("");
  inspection.require("generate.content-type", to_lower(trim(type.substr(0, type.find(';')))) == wanted,
                     "the Content-Type is {}, not {}", type.empty() ? "missing" : cite(type), wanted);
}

// `subject` names the response, as in "event 3".
void inspect_generated_response(Inspection& inspection, std::string_view json, std::string_view subject) {
  inspection.require("generate.valid-json", is_utf8(json), "{} is not UTF-8: {}", subject,
                     excerpt(json, 200));
  const Result<JsonDocument> document = JsonDocument::parse(json);
  if (is_utf8(json) && !inspection.require("generate.valid-json", document.status(), subject)) return;
  if (generate_error_in(json)) return;
  const Result<InferResponse> response = decode_generate_response(json);
  if (!inspection.require("generate.envelope", response.status(), subject)) return;
  const Route& route = inspection.route();
  inspection.require("generate.envelope", response->model == route.model,
                     "{}: asked model {}, but its model_name is {}", subject, cite(route.model),
                     response->model.empty() ? "missing" : cite(response->model));
  inspection.require("generate.envelope",
                     route.version.empty() || response->version.empty() || response->version == route.version,
                     "{}: asked for version {}, but its model_version is {}", subject, cite(route.version),
                     cite(response->version));
  const std::string& id = inspection.reply.asked.inference->id;
  if (id.empty() ||
      !inspection.require("generate.id", !response->id.empty(), "{} lacks the request's id", subject))
    return;
  inspection.require("generate.envelope", response->id == id, "{} has the id {}, not {}", subject,
                     cite(response->id), cite(id));
}

void inspect_events(Inspection& inspection) {
  const transport::Reply& reply = inspection.reply;
  inspect_media_type(inspection, kEventStreamType);
  EventParser parser;
  const std::vector<std::string> events = parser.feed(reply.body);
  for (std::size_t i = 0; i < events.size(); ++i)
    inspect_generated_response(inspection, events[i], fmt::format("event {}", i + 1));
  if (inspection.require("generate.clean-end", reply.succeeded(), "after 200 and {}, {}",
                         count_of(events.size(), "event"), describe(reply)))
    inspection.require("generate.framing", parser.check_framing(), "the body");
}

}  // namespace

void inspect_generated(Inspection& inspection) {
  const transport::Reply& reply = inspection.reply;
  if (reply.status != 200) return;
  if (sends_events(inspection.route().action)) {
    if (reply.succeeded() || reply.outcome == transport::Outcome::kDropped) inspect_events(inspection);
  } else if (reply.answered()) {
    inspect_media_type(inspection, "application/json");
    if (inspection.require("generate.error-status", reply.succeeded(), "HTTP 200 came with an error: {}",
                           excerpt(reply.message, 200)))
      inspect_generated_response(inspection, reply.body, "the reply");
  }
}

}  // namespace oipcheck::conformance
