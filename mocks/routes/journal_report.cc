#include "mocks/routes/journal_report.h"

#include "backends/codecs/grpc_status.h"
#include "backends/codecs/rest_codec.h"
#include "backends/tensor/text.h"
#include "fixtures/format/wire_support.h"

namespace oipcheck::mocks {
namespace {

// Returns a client's text, with any bytes that are not UTF-8 spelt out.
std::string as_text(const std::string& bytes) { return is_utf8(bytes) ? bytes : printable(bytes); }

// Writes `data` where strict JSON can hold it, and otherwise `hex`, as in a fixture.
void write_values(const Tensor& input, bool has_bytes, JsonWriter& json) {
  const bool whole = has_bytes && check_layout(input.datatype, input.shape, input.bytes).ok();
  // The copy has no content type, so that NaN is never written as null.
  const Tensor plain{input.name, input.datatype, input.shape, whole ? input.bytes : ""};
  if (whole &&
      fixtures::wire_support_for(plain, Wire::kRestJson).level != fixtures::WireSupport::Level::kImpossible) {
    static_cast<void>(write_json_data(plain, JsonLayout::kFlat, json.key("data")));
  } else if (!input.bytes.empty()) {
    json.key("hex").string(to_hex(input.bytes));
  }
}

// Unlike to_hex(), this leaves out the spaces, and is quick enough for a tensor of many megabytes.
std::string dense_hex(std::string_view bytes) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string hex(2 * bytes.size(), '0');
  for (std::size_t i = 0; i < bytes.size(); ++i) {
    const auto byte = static_cast<unsigned char>(bytes[i]);
    hex[2 * i] = kDigits[byte / kDigits.size()];
    hex[2 * i + 1] = kDigits[byte % kDigits.size()];
  }
  return hex;
}

// Writes `hex` only for a whole tensor, and `error` for one whose bytes do not fit its shape.
void write_hex(const Tensor& input, std::size_t max_bytes, JsonWriter& json) {
  if (const Status layout = check_layout(input.datatype, input.shape, input.bytes); !layout.ok()) {
    json.key("error").string(printable(layout.message()));
  } else if (input.bytes.size() <= max_bytes) {
    json.key("hex").string(dense_hex(input.bytes));
  }
}

void write_input(const Tensor& input, bool has_bytes, const JournalQuery& query, JsonWriter& json) {
  json.begin_object().key("name").string(input.name).key("datatype").string(name_of(input.datatype));
  write_json_shape(input.shape, json.key("shape"));
  write_parameters(input.parameters, json);
  if (!query.max_hex_bytes) {
    write_values(input, has_bytes, json);
  } else if (has_bytes) {
    write_hex(input, *query.max_hex_bytes, json);
  }
  json.end_object();
}

void write_outcome(const CallOutcome& outcome, Transport transport, JsonWriter& json) {
  json.begin_object();
  if (outcome.status && transport == Transport::kRest) json.key("status").integer(*outcome.status);
  if (outcome.status && transport == Transport::kGrpc)
    json.key("status").string(grpc_status_name(*outcome.status));
  if (!outcome.error.empty()) json.key("error").string(outcome.error);
  if (!outcome.stub.name.empty())
    json.key(outcome.stub.matched ? "stub" : "nearest_stub").string(as_text(outcome.stub.name));
  json.key("responses").integer(outcome.response_count);
  json.key("ended").boolean(outcome.has_ended).key("cancelled").boolean(outcome.is_cancelled).end_object();
}

void write_entry(const JournalEntry& entry, const JournalQuery& query, JsonWriter& json) {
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
  for (const Tensor& input : request.inputs) write_input(input, entry.has_bytes, query, json);
  json.end_array().key("outputs").begin_array();
  for (const RequestedOutput& output : request.outputs) {
    write_parameters(output.parameters, json.begin_object().key("name").string(output.name));
    json.end_object();
  }
  json.end_array();
  if (!entry.error.empty()) json.key("error").string(printable(entry.error));
  const CallOutcome outcome = entry.outcome->get();
  if (outcome.made_up) json.key("made_up").boolean(true);
  json.key("call").string(entry.arrival.action ? name_of(*entry.arrival.action) : "unknown");
  write_outcome(outcome, transport_of(entry.arrival.wire), json.key("outcome"));
  json.end_object();
}

void write_entries(const JournalEntries& entries, const JournalQuery& query, JsonWriter& json) {
  json.begin_array();
  for (const auto& entry : entries) write_entry(*entry, query, json);
  json.end_array();
}

}  // namespace

std::string report_requests(const Journal& journal, const JournalQuery& query, bool with_entries) {
  // The entries are read first, so that the count is never the smaller.
  const JournalEntries entries = with_entries ? journal.entries(query.model) : JournalEntries();
  JsonWriter json;
  json.begin_object().key("count").integer(journal.count(query.model));
  if (with_entries) write_entries(entries, query, json.key("requests"));
  return json.end_object().take();
}

std::string report_calls(const Journal& journal, const JournalQuery& query) {
  JsonWriter json;
  write_entries(journal.all_calls(query.model), query, json.begin_object().key("calls"));
  return json.end_object().take();
}

}  // namespace oipcheck::mocks
