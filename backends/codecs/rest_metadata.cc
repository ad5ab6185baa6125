#include "backends/codecs/rest_metadata.h"

#include <array>

#include "backends/codecs/json_tensor.h"
#include "backends/tensor/text.h"

namespace oipcheck {
namespace {

// These are in the order of Code.
constexpr std::array kHttpStatuses{200, 400, 404, 501, 503, 500};

void write_tensors(const std::vector<TensorMetadata>& tensors, JsonWriter& json) {
  json.begin_array();
  for (const TensorMetadata& tensor : tensors) {
    json.begin_object().key("name").string(tensor.name).key("datatype").string(name_of(tensor.datatype));
    write_json_shape(tensor.shape, json.key("shape"));
    json.end_object();
  }
  json.end_array();
}

std::string text_of(const JsonValue& object, std::string_view key) {
  const JsonValue* value = object.find(key);
  return std::string(value == nullptr ? "" : value->text());
}

std::vector<const JsonValue*> items_of(const JsonValue& object, std::string_view key) {
  const JsonValue* list = object.find(key);
  if (list == nullptr || !list->is(JsonValue::Kind::kArray)) return {};
  return list->children();
}

std::vector<std::string> texts_of(const JsonValue& object, std::string_view key) {
  std::vector<std::string> texts;
  for (const JsonValue* item : items_of(object, key)) texts.emplace_back(item->text());
  return texts;
}

std::vector<TensorMetadata> tensors_of(const JsonValue& object, std::string_view key) {
  std::vector<TensorMetadata> tensors;
  for (const JsonValue* item : items_of(object, key)) {
    const auto datatype = parse_datatype(text_of(*item, "datatype"));
    if (!datatype) return {};
    TensorMetadata& tensor = tensors.emplace_back(TensorMetadata{text_of(*item, "name"), *datatype});
    for (const std::string& size : texts_of(*item, "shape"))
      tensor.shape.push_back(std::max(parse_number<std::int64_t>(size).value_or(kAnySize), kAnySize));
  }
  return tensors;
}

}  // namespace

std::string encode_rest_metadata(const ServerMetadata& metadata) {
  JsonWriter json;
  json.begin_object().key("name").string(metadata.name).key("version").string(metadata.version);
  return json.key("extensions").strings(metadata.extensions).end_object().take();
}

std::string encode_rest_metadata(const ModelMetadata& metadata) {
  JsonWriter json;
  json.begin_object().key("name").string(metadata.name).key("versions").strings(metadata.versions);
  json.key("platform").string(metadata.platform);
  write_tensors(metadata.inputs, json.key("inputs"));
  write_tensors(metadata.outputs, json.key("outputs"));
  return json.end_object().take();
}

ServerMetadata decode_rest_server_metadata(std::string_view body) {
  const auto document = JsonDocument::parse(body);
  if (!document.ok()) return {};
  const JsonValue& root = document->root();
  return {text_of(root, "name"), text_of(root, "version"), texts_of(root, "extensions")};
}

ModelMetadata decode_rest_model_metadata(std::string_view body) {
  const auto document = JsonDocument::parse(body);
  if (!document.ok()) return {};
  const JsonValue& root = document->root();
  return {text_of(root, "name"), texts_of(root, "versions"), text_of(root, "platform"),
          tensors_of(root, "inputs"), tensors_of(root, "outputs")};
}

std::string encode_rest_error(std::string_view message) {
  return JsonWriter().begin_object().key("error").string(printable(message)).end_object().take();
}

std::string decode_rest_error(std::string_view body) {
  const auto document = JsonDocument::parse(body);
  if (!document.ok()) return std::string(body);
  const JsonValue* error = document->root().find("error");
  if (error == nullptr || !error->is(JsonValue::Kind::kString)) return std::string(body);
  return std::string(error->text());
}

int http_status_of(Code code) { return kHttpStatuses.at(static_cast<std::size_t>(code)); }

Code code_of_http_status(int status) {
  const auto* const known = std::ranges::find(kHttpStatuses, status);
  if (known != kHttpStatuses.end()) return static_cast<Code>(known - kHttpStatuses.begin());
  if (status == 405) return Code::kUnimplemented;
  return status < 500 ? Code::kInvalidArgument : Code::kInternal;
}

}  // namespace oipcheck
