#include "backends/codecs/content_types.h"
#include "backends/codecs/rest_codec.h"
#include "backends/tensor/element.h"
#include "backends/tensor/extensions.h"
#include "backends/tensor/text.h"

namespace oipcheck {
namespace {

void write_parameter(const Parameter& parameter, JsonWriter& json) {
  if (const auto* text = std::get_if<std::string>(&parameter)) {
    json.string(*text);
  } else if (const auto* real = std::get_if<double>(&parameter)) {
    std::string element;
    std::string token;
    store(*real, element);
    append_element_text(DataType::kFp64, element, token);
    json.token(token);
  } else {
    json.token(describe(parameter));
  }
}

// Writes a message's JSON, and holds back the binary tensors that must follow it.
class BodyWriter {
 public:
  BodyWriter() { json_.begin_object(); }

  JsonWriter& json() { return json_; }

  Status add_tensor(const Tensor& tensor, RestStyle style) {
    json_.begin_object().key("name").string(tensor.name).key("datatype").string(name_of(tensor.datatype));
    write_json_shape(tensor.shape, json_.key("shape"));
    Parameters parameters = parameters_to_send(tensor);
    // Bytes beside a region are a mistake, which a test may make on purpose.
    const bool has_data = !in_shared_memory(tensor) || !tensor.bytes.empty();
    const Tensor& data = pieces_.joined.as_sent(tensor);
    if (has_data && style.binary) {
      parameters["binary_data_size"] = static_cast<std::int64_t>(data.bytes.size());
      pieces_.binary.emplace_back(data.bytes);
    }
    write_parameters(parameters, json_);
    if (has_data && !style.binary)
      OIP_TRY(write_json_data(data, style.layout, json_.key("data")).within(cite(tensor.name)));
    json_.end_object();
    return {};
  }

  RestPieces finish() {
    pieces_.head.bytes = json_.end_object().take();
    if (!pieces_.binary.empty()) pieces_.head.json_length = pieces_.head.bytes.size();
    return std::move(pieces_);
  }

 private:
  JsonWriter json_;
  RestPieces pieces_;
};

RestBody in_one_piece(RestPieces pieces) {
  std::size_t size = pieces.head.bytes.size();
  for (const std::string_view bytes : pieces.binary) size += bytes.size();
  pieces.head.bytes.reserve(size);
  for (const std::string_view bytes : pieces.binary) pieces.head.bytes += bytes;
  return std::move(pieces.head);
}

}  // namespace

void write_parameters(const Parameters& parameters, JsonWriter& json) {
  if (parameters.empty()) return;
  json.key("parameters").begin_object();
  for (const auto& [name, value] : parameters) write_parameter(value, json.key(name));
  json.end_object();
}

bool BinaryOutputs::includes(std::string_view name) const {
  const auto choice = by_name.find(name);
  return choice == by_name.end() ? by_default : choice->second;
}

Result<RestPieces> encode_rest_request_in_pieces(const InferRequest& request, RestStyle style) {
  BodyWriter body;
  JsonWriter& json = body.json();
  if (!request.id.empty()) json.key("id").string(request.id);
  Parameters parameters = request.parameters;
  if (style.binary && request.outputs.empty()) parameters.emplace("binary_data_output", true);
  write_parameters(parameters, json);

  json.key("inputs").begin_array();
  for (const Tensor& input : request.inputs) OIP_TRY(body.add_tensor(input, style));
  json.end_array();

  if (!request.outputs.empty()) {
    json.key("outputs").begin_array();
    for (RequestedOutput output : request.outputs) {
      if (style.binary && !output.parameters.contains(kRegionName))
        output.parameters.emplace("binary_data", true);
      write_parameters(output.parameters, json.begin_object().key("name").string(output.name));
      json.end_object();
    }
    json.end_array();
  }
  return body.finish();
}

Result<RestBody> encode_rest_request(const InferRequest& request, RestStyle style) {
  OIP_ASSIGN(RestPieces pieces, encode_rest_request_in_pieces(request, style));
  return in_one_piece(std::move(pieces));
}

Result<RestBody> encode_rest_response(const InferResponse& response, const BinaryOutputs& binary_outputs) {
  BodyWriter body;
  JsonWriter& json = body.json();
  json.key("model_name").string(response.model);
  if (!response.version.empty()) json.key("model_version").string(response.version);
  if (!response.id.empty()) json.key("id").string(response.id);
  write_parameters(response.parameters, json);
  json.key("outputs").begin_array();
  for (const Tensor& output : response.outputs) {
    OIP_TRY(body.add_tensor(output, {.binary = binary_outputs.includes(output.name)}));
  }
  json.end_array();
  return in_one_piece(body.finish());
}

}  // namespace oipcheck
