#include "conformance/checks/inspection.h"

namespace oipcheck::conformance {
namespace {

using Kind = JsonValue::Kind;

bool has(const JsonValue& object, std::string_view key, Kind kind) {
  const JsonValue* value = object.find(key);
  return value != nullptr && value->is(kind);
}

void require_strings(Inspection& inspection, RuleId rule, const JsonValue& object, std::string_view key) {
  if (!require_member(inspection, rule, object, key, Kind::kArray, "the metadata")) return;
  for (const JsonValue* item : object.find(key)->children())
    inspection.require(rule, item->is(Kind::kString), "'{}' holds {}, not a string", key,
                       describe(item->kind()));
}

// The specification calls the flag of the server's readiness `live`. With an error status, that may well be
// true.
void inspect_health(Inspection& inspection) {
  const transport::Reply& reply = inspection.reply;
  const auto document = JsonDocument::parse(reply.body);
  if (!document.ok() || reply.outcome == transport::Outcome::kOtherStatus) return;
  if (inspection.route().action == Action::kModelReady && has(document->root(), "name", Kind::kString)) {
    const std::string_view name = document->root().find("name")->text();
    inspection.require("health.body-agrees", name == inspection.route().model,
                       "asked about model {}, but the reply names {}", cite(inspection.route().model),
                       cite(name));
  }
  for (const std::string_view key : {"live", "ready"}) {
    const bool own_key = (key == "live") == (inspection.route().action == Action::kLive);
    const bool applies = own_key || (key == "live" && reply.succeeded());
    if (!applies || !has(document->root(), key, Kind::kBool)) continue;
    const std::string_view flag = document->root().find(key)->text();
    inspection.require("health.body-agrees", (flag == "true") == reply.succeeded(),
                       "HTTP {} came with \"{}\": {}", reply.status, key, flag);
  }
}

void inspect_error(Inspection& inspection) {
  const transport::Reply& reply = inspection.reply;
  // These come before any route is chosen, often from a proxy.
  if (reply.status == 413 || reply.status == 414 || reply.status == 431) return;
  const auto document = JsonDocument::parse(reply.body);
  if (inspection.require("error.body", document.ok(), "the body of HTTP {} is not JSON: {}", reply.status,
                         cite(reply.body))) {
    inspection.require("error.body", has(document->root(), "error", Kind::kString),
                       "the body of HTTP {} has no string 'error': {}", reply.status, cite(reply.body));
  }
}

void inspect_server_metadata(Inspection& inspection, const JsonValue& root) {
  for (const std::string_view key : {"name", "version"})
    require_member(inspection, "server.metadata", root, key, Kind::kString, "the metadata");
  require_strings(inspection, "server.metadata", root, "extensions");
}

void inspect_tensor_metadata(Inspection& inspection, const JsonValue& tensor, const std::string& subject) {
  const auto member = [&](std::string_view key, Kind kind) -> const JsonValue* {
    if (!require_member(inspection, "model.tensor-metadata", tensor, key, kind, subject)) return nullptr;
    return tensor.find(key);
  };
  member("name", Kind::kString);
  if (const JsonValue* datatype = member("datatype", Kind::kString)) {
    inspection.require("dtype.known", parse_datatype(datatype->text()).has_value(), "{} has the datatype {}",
                       subject, cite(datatype->text()));
  }
  const JsonValue* shape = member("shape", Kind::kArray);
  if (shape == nullptr) return;
  for (const JsonValue& size : shape->descendants()) {
    const auto value = size.is(Kind::kNumber) ? parse_number<std::int64_t>(size.text()) : std::nullopt;
    inspection.require("model.tensor-metadata", value >= kAnySize, "the shape of {} holds {}: {}", subject,
                       describe(size.kind()), cite(size.text()));
  }
}

void inspect_properties(Inspection& inspection, const JsonValue& root) {
  inspection.judgement.applied("model.properties");
  if (root.find("properties") == nullptr ||
      !require_member(inspection, "model.properties", root, "properties", Kind::kObject, "the metadata"))
    return;
  const std::vector<const JsonValue*> keys_and_values = root.find("properties")->children();
  for (std::size_t i = 0; i < keys_and_values.size(); i += 2) {
    const JsonValue& value = *keys_and_values[i + 1];
    inspection.require("model.properties", value.is(Kind::kString), "property {} is {}, not a string",
                       cite(keys_and_values[i]->text()), describe(value.kind()));
  }
}

void inspect_model_metadata(Inspection& inspection, const JsonValue& root) {
  inspect_properties(inspection, root);
  require_member(inspection, "model.metadata", root, "platform", Kind::kString, "the metadata");
  if (require_member(inspection, "model.metadata", root, "name", Kind::kString, "the metadata"))
    inspect_metadata_name(inspection, root.find("name")->text());
  if (root.find("versions") != nullptr) require_strings(inspection, "version.strings", root, "versions");
  for (const std::string role : {"input", "output"}) {
    const RuleId rule =
        root.find(role + "s") == nullptr ? RuleId("model.metadata-io") : RuleId("model.tensor-metadata");
    if (!require_member(inspection, rule, root, role + "s", Kind::kArray, "the metadata")) continue;
    std::size_t index = 0;
    for (const JsonValue* tensor : root.find(role + "s")->children())
      inspect_tensor_metadata(inspection, *tensor, fmt::format("{} {}", role, index++));
  }
}

void inspect_infer(Inspection& inspection, const JsonValue& root, std::string_view binary) {
  require_member(inspection, "infer.envelope", root, "model_name", Kind::kString, "the reply");
  if (root.find("model_version") != nullptr)
    require_member(inspection, "version.strings", root, "model_version", Kind::kString, "the reply");
  if (root.find("id") != nullptr) {
    const auto& asked = inspection.reply.asked.inference;
    const RuleId rule = asked && !asked->id.empty() ? RuleId("infer.id-echo") : RuleId("infer.envelope");
    require_member(inspection, rule, root, "id", Kind::kString, "the reply");
  }
  inspect_rest_parameters(inspection, root, "the reply");
  if (require_member(inspection, "infer.envelope", root, "outputs", Kind::kArray, "the reply"))
    inspect_rest_outputs(inspection, *root.find("outputs"), binary);
}

// An `error` beside real results is only a field that we do not know.
bool is_error_payload(const JsonValue& root, Action action) {
  const JsonValue* error = root.find("error");
  if (error == nullptr || (error->is(Kind::kString) && error->text().empty())) return false;
  const JsonValue* results = root.find(action == Action::kInfer ? "outputs" : "name");
  return results == nullptr || (results->is(Kind::kArray) && results->descendants().empty());
}

void inspect_content_type(Inspection& inspection) {
  const auto type = find_header(inspection.reply.headers, "Content-Type");
  const std::string lower = to_lower(type.value_or(""));
  inspection.require("http.content-type", lower.substr(0, lower.find_first_of("; \t")) == "application/json",
                     "a JSON reply has {}", type ? "the Content-Type " + cite(*type) : "no Content-Type");
}

bool asks_for_binary(const transport::Reply& reply) {
  const auto& asked = reply.asked.inference;
  return asked && (asked->binary_outputs.by_default || !asked->binary_outputs.by_name.empty());
}

// Returns the rule that wants a successful reply to this call to be a JSON object.
RuleId envelope_rule(Action action) {
  if (action == Action::kServerMetadata) return "server.metadata";
  if (action == Action::kModelMetadata) return "model.metadata";
  return "infer.envelope";
}

void inspect_document(Inspection& inspection, const JsonValue& root, RestParts parts, bool has_json_length) {
  const Action action = inspection.route().action;
  if (!inspection.require(envelope_rule(action), root.is(Kind::kObject), "the reply is {}, not an object",
                          describe(root.kind())))
    return;
  if (!inspection.require("error.status", !is_error_payload(root, action), "HTTP 200 came with an error: {}",
                          cite(parts.json)))
    return;
  if (!has_json_length && !asks_for_binary(inspection.reply)) inspect_content_type(inspection);
  if (action == Action::kServerMetadata) inspect_server_metadata(inspection, root);
  if (action == Action::kModelMetadata) inspect_model_metadata(inspection, root);
  if (action == Action::kInfer) inspect_infer(inspection, root, parts.binary);
}

void inspect_success(Inspection& inspection) {
  const transport::Reply& reply = inspection.reply;
  const Action action = inspection.route().action;
  std::optional<std::string_view> json_length;
  if (action == Action::kInfer) json_length = find_header(reply.headers, kJsonLengthHeader);
  const Result<RestParts> parts = split_rest_body(reply.body, json_length);
  if (json_length && !inspection.require("binary.output", parts.status(), "the reply")) return;

  if (action == Action::kInfer) {
    if (const auto abridged = abridge_decoded_reply(inspection, parts->json)) {
      inspect_document(inspection, abridged->root(), *parts, json_length.has_value());
      return;
    }
  }
  const auto document = JsonDocument::parse(parts->json);
  if (document.ok()) {
    inspect_document(inspection, document->root(), *parts, json_length.has_value());
    return;
  }
  // Where binary data may follow the JSON, the likely cause is a length header that is wrong or missing.
  const bool may_have_binary = json_length || (asks_for_binary(reply) && reply.body.starts_with('{'));
  if (action == Action::kInfer && may_have_binary) {
    inspection.require("binary.output", document.status(), "the reply");
  } else {
    inspection.require(envelope_rule(action), document.status(), "the reply");
  }
}

}  // namespace

bool require_member(Inspection& inspection, RuleId rule, const JsonValue& object, std::string_view key,
                    Kind kind, std::string_view subject) {
  const JsonValue* value = object.find(key);
  return inspection.require(rule, value != nullptr, "{} has no '{}'", subject, key) &&
         inspection.require(rule, value->is(kind), "'{}' of {} is {}, not {}", key, subject,
                            describe(value->kind()), describe(kind));
}

void inspect_rest_parameters(Inspection& inspection, const JsonValue& owner, std::string_view subject) {
  const JsonValue* parameters = owner.find("parameters");
  inspection.judgement.applied("params.scalar");
  if (parameters == nullptr ||
      !require_member(inspection, "infer.envelope", owner, "parameters", Kind::kObject, subject))
    return;
  const auto members = parameters->children();
  for (std::size_t i = 0; i < members.size(); i += 2) {
    const Kind kind = members[i + 1]->kind();
    inspection.require("params.scalar", kind != Kind::kArray && kind != Kind::kObject,
                       "parameter {} of {} is {}", cite(members[i]->text()), subject, describe(kind));
  }
}

void inspect_rest(Inspection& inspection) {
  if (is_health(inspection.route().action)) {
    inspect_health(inspection);
  } else if (inspection.reply.refused()) {
    inspect_error(inspection);
  } else if (inspection.reply.succeeded()) {
    inspect_success(inspection);
  }
}

}  // namespace oipcheck::conformance
