#include "backends/codecs/rest_metadata.h"

#include <array>

#include "backends/codecs/json_tensor.h"
#include "backends/tensor/text.h"

namespace oipcheck {
namespace {

// In the order of Code.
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

bool lists_extension(std::string_view body, std::string_view extension) {
  const auto document = JsonDocument::parse(body);
  const JsonValue* list = document.ok() ? document->root().find("extensions") : nullptr;
  return list != nullptr && std::ranges::any_of(list->descendants(), [&](const JsonValue& item) {
           return item.text() == extension;
         });
}

std::string encode_rest_error(std::string_view message) {
  return JsonWriter().begin_object().key("error").string(printable(message)).end_object().take();
}

std::string decode_rest_error(std::string_view body) {
  const auto document = JsonDocument::parse(body);
  const JsonValue* error = document.ok() ? document->root().find("error") : nullptr;
  return std::string(error != nullptr && error->is(JsonValue::Kind::kString) ? error->text() : body);
}

int http_status_of(Code code) { return kHttpStatuses.at(static_cast<std::size_t>(code)); }

Code code_of_http_status(int status) {
  const auto* const known = std::ranges::find(kHttpStatuses, status);
  if (known != kHttpStatuses.end()) return static_cast<Code>(known - kHttpStatuses.begin());
  return status < 500 ? Code::kInvalidArgument : Code::kInternal;
}

}  // namespace oipcheck
