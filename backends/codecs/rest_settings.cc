#include "backends/codecs/rest_settings.h"

#include <map>

#include "backends/codecs/grpc_parse.h"
#include "backends/codecs/json_reader.h"
#include "backends/codecs/json_writer.h"
#include "backends/tensor/text.h"
#include "oip_extensions.pb.h"

namespace oipcheck {
namespace {

Status read_setting(const JsonValue& value, inference::TraceSettingRequest::SettingValue& setting) {
  if (value.is(JsonValue::Kind::kNull)) return {};
  for (const JsonValue* text : value.is(JsonValue::Kind::kArray) ? value.children() : std::vector{&value}) {
    if (!text->is(JsonValue::Kind::kString))
      return invalid_argument("it must be a string, an array of strings or null");
    setting.add_value(std::string(text->text()));
  }
  return {};
}

Status read_setting(const JsonValue& value, inference::LogSettingsRequest::SettingValue& setting) {
  const std::optional<std::uint32_t> number = parse_number<std::uint32_t>(value.text());
  if (value.is(JsonValue::Kind::kBool)) {
    setting.set_bool_param(value.text() == "true");
  } else if (value.is(JsonValue::Kind::kString)) {
    setting.set_string_param(std::string(value.text()));
  } else if (number) {
    setting.set_uint32_param(*number);
  } else {
    return invalid_argument("it must be a string, a boolean or a whole number of 0 or more");
  }
  return {};
}

template <typename SettingsRequest>
Result<std::string> with_settings(SettingsRequest request, std::string_view body) {
  OIP_ASSIGN(const JsonDocument document, JsonDocument::parse(body.empty() ? "{}" : body));
  if (!document.root().is(JsonValue::Kind::kObject)) return invalid_argument("the body must be an object");
  const std::vector<const JsonValue*> members = document.root().children();
  for (std::size_t i = 0; i < members.size(); i += 2) {
    const std::string name(members[i]->text());
    OIP_TRY(
        read_setting(*members[i + 1], (*request.mutable_settings())[name]).within("setting " + cite(name)));
  }
  return request.SerializeAsString();
}

void write_setting(const std::string& name, const inference::TraceSettingResponse::SettingValue& setting,
                   JsonWriter& json) {
  if (name == "trace_level") {
    json.strings(setting.value());
  } else {
    json.string(setting.value(0));
  }
}

void write_setting(const std::string& /*name*/, const inference::LogSettingsRequest::SettingValue& setting,
                   JsonWriter& json) {
  if (setting.has_bool_param()) json.boolean(setting.bool_param());
  if (setting.has_uint32_param()) json.integer(setting.uint32_param());
  if (setting.has_string_param()) json.string(setting.string_param());
}

template <typename SettingsReply>
std::string settings_as_json(const std::string& message) {
  const SettingsReply reply = *parse_grpc<SettingsReply>(message);
  JsonWriter json;
  json.begin_object();
  for (const auto& [name, setting] : std::map(reply.settings().begin(), reply.settings().end()))
    write_setting(name, setting, json.key(name));
  return json.end_object().take();
}

}  // namespace

Result<std::string> settings_request_from_rest(const Route& route, std::string_view body) {
  if (route.action == Action::kLogSettings) return with_settings(inference::LogSettingsRequest(), body);
  if (!is_utf8(route.model)) return not_found("{} in the path is not UTF-8", cite(route.model));
  inference::TraceSettingRequest request;
  request.set_model_name(route.model);
  return with_settings(std::move(request), body);
}

std::string settings_reply_to_rest(Action action, const std::string& message) {
  if (action == Action::kLogSettings) return settings_as_json<inference::LogSettingsResponse>(message);
  return settings_as_json<inference::TraceSettingResponse>(message);
}

}  // namespace oipcheck
