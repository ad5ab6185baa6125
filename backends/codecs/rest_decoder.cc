#include "backends/codecs/content_types.h"
#include "backends/codecs/json_long_arrays.h"
#include "backends/codecs/rest_codec.h"
#include "backends/tensor/extensions.h"
#include "backends/tensor/text.h"

namespace oipcheck {
namespace {

using Kind = JsonValue::Kind;

// A request's parameters must be scalars. A reply may hold any JSON there, which is passed over.
enum class Side : std::uint8_t { kRequest, kReply };

// Returns null if the member is absent.
Result<const JsonValue*> optional_member(const JsonValue& object, std::string_view key, Kind kind) {
  if (!object.is(Kind::kObject))
    return invalid_argument("expected a JSON object, got {}", describe(object.kind()));
  const JsonValue* value = object.find(key);
  if (value == nullptr || value->is(kind)) return value;
  return invalid_argument("'{}' must be {}, not {}", key, describe(kind), describe(value->kind()));
}

Result<const JsonValue*> member(const JsonValue& object, std::string_view key, Kind kind) {
  OIP_ASSIGN(const JsonValue* value, optional_member(object, key, kind));
  if (value == nullptr) return invalid_argument("'{}' is missing", key);
  return value;
}

Result<std::string> optional_string(const JsonValue& object, std::string_view key) {
  OIP_ASSIGN(const JsonValue* value, optional_member(object, key, Kind::kString));
  return std::string(value == nullptr ? "" : value->text());
}

Result<Parameters> read_parameters(const JsonValue& owner, Side side) {
  OIP_ASSIGN(const JsonValue* object, optional_member(owner, "parameters", Kind::kObject));
  Parameters parameters;
  if (object == nullptr) return parameters;
  const auto members = object->children();
  for (std::size_t i = 0; i < members.size(); i += 2) {
    if (auto value = parameter_in(*members[i + 1])) {
      parameters.emplace(members[i]->text(), *std::move(value));
    } else if (side == Side::kRequest && !members[i + 1]->is(Kind::kNull)) {
      return invalid_argument("parameter {} must be a string, a finite number or a boolean",
                              cite(members[i]->text()));
    }
  }
  return parameters;
}

// Removes and returns a parameter that belongs to the wire form.
template <typename T>
Result<std::optional<T>> take(Parameters& parameters, const std::string& name) {
  const auto entry = parameters.extract(name);
  if (!entry) return std::optional<T>();
  if (const T* value = std::get_if<T>(&entry.mapped())) return std::optional(*value);
  return invalid_argument("parameter '{}' must be {}, not {}", name,
                          std::is_same_v<T, bool> ? "a boolean" : "an integer", describe(entry.mapped()));
}

Status take_binary(Tensor& tensor, std::int64_t size, std::string_view& binary) {
  if (size < 0 || static_cast<std::size_t>(size) > binary.size()) {
    return invalid_argument("binary_data_size is {}, with {} of binary data left", size,
                            count_of(binary.size(), "byte"));
  }
  const std::string_view bytes = binary.substr(0, size);
  binary.remove_prefix(size);
  return read_elements_into(tensor, [&](const Shape& shape) -> Result<std::string> {
    OIP_TRY(check_layout(tensor.datatype, shape, bytes));
    return std::string(bytes);
  });
}

// Reads a tensor whose elements should be in shared memory or in the binary data.
Status read_external_data(bool has_data, std::optional<std::int64_t> binary_size, std::string_view& binary,
                          Tensor& tensor) {
  if (in_shared_memory(tensor)) {
    if (has_data || binary_size) return invalid_argument("has both data and {}", kRegionName);
    return {};
  }
  if (!binary_size) return invalid_argument("'data' is missing");
  if (has_data) return invalid_argument("has both 'data' and binary_data_size");
  return take_binary(tensor, *binary_size, binary);
}

// Where a message's elements are, other than in its document.
struct ExternalTensorData {
  std::string_view binary;
  std::span<const std::string> shared;  // These name the tensors in shared memory.
  AbridgedJson* abridged = nullptr;
};

Status read_tensor(const JsonValue& object, Side side, ExternalTensorData& external, Tensor& tensor) {
  OIP_ASSIGN(const JsonValue* name, member(object, "name", Kind::kString));
  tensor.name = name->text();
  OIP_ASSIGN(const JsonValue* datatype_name, member(object, "datatype", Kind::kString));
  const auto datatype = parse_datatype(datatype_name->text());
  if (!datatype)
    return invalid_argument("unknown datatype {}", cite(datatype_name->text())).because(Cause::kWrongTensor);
  tensor.datatype = *datatype;
  OIP_ASSIGN(const JsonValue* shape, member(object, "shape", Kind::kArray));
  OIP_ASSIGN(tensor.shape, read_json_shape(*shape));
  OIP_ASSIGN(tensor.parameters, read_parameters(object, side));

  OIP_ASSIGN(const auto binary_size, take<std::int64_t>(tensor.parameters, "binary_data_size"));
  if (std::ranges::count(external.shared, tensor.name) > 0) mark_as_shared(tensor);
  const JsonValue* data = object.find("data");
  if (data == nullptr || binary_size || in_shared_memory(tensor))
    return read_external_data(data != nullptr, binary_size, external.binary, tensor)
        .because(Cause::kWrongTensor);
  std::optional<std::string_view> numbers;
  if (external.abridged != nullptr) numbers = external.abridged->take(*data);
  return read_elements_into(tensor, [&](const Shape& sizes) {
    if (numbers) return read_plain_numbers(*numbers, tensor.datatype, sizes);
    return read_json_data(*data, tensor.datatype, sizes,
                          side == Side::kReply ? Quoted::kRead : Quoted::kRefuse);
  });
}

Result<std::vector<Tensor>> read_tensors(const JsonValue& root, Side side, ExternalTensorData external) {
  const std::string role = side == Side::kRequest ? "input" : "output";
  OIP_ASSIGN(const JsonValue* list, member(root, role + "s", Kind::kArray));
  std::vector<Tensor> tensors;
  for (const JsonValue* object : list->children()) {
    Tensor tensor;
    if (const Status status = read_tensor(*object, side, external, tensor); !status.ok()) {
      return status.within(fmt::format(
          "{} {}", role, tensor.name.empty() ? std::to_string(tensors.size()) : cite(tensor.name)));
    }
    tensors.push_back(std::move(tensor));
  }
  if (!external.binary.empty())
    return invalid_argument("no {} claims the last {} of binary data", role,
                            count_of(external.binary.size(), "byte"))
        .because(Cause::kWrongTensor);
  return tensors;
}

Status read_requested_output(const JsonValue& object, RestRequest& decoded) {
  OIP_ASSIGN(const JsonValue* name, member(object, "name", Kind::kString));
  OIP_ASSIGN(Parameters parameters, read_parameters(object, Side::kRequest));
  OIP_ASSIGN(const auto binary, take<bool>(parameters, "binary_data"));
  if (binary) decoded.binary_outputs.by_name.emplace(name->text(), *binary);
  decoded.request.outputs.push_back({std::string(name->text()), std::move(parameters)});
  return {};
}

Result<RestRequest> read_rest_request(const JsonValue& root, ExternalTensorData external) {
  RestRequest decoded;
  InferRequest& request = decoded.request;
  OIP_ASSIGN(request.id, optional_string(root, "id"));
  OIP_ASSIGN(request.parameters, read_parameters(root, Side::kRequest));
  OIP_ASSIGN(const auto all_binary, take<bool>(request.parameters, "binary_data_output"));
  decoded.binary_outputs.by_default = all_binary.value_or(false);
  OIP_ASSIGN(request.inputs, read_tensors(root, Side::kRequest, external));
  OIP_ASSIGN(const JsonValue* outputs, optional_member(root, "outputs", Kind::kArray));
  if (outputs != nullptr) {
    for (const JsonValue* output : outputs->children())
      OIP_TRY(read_requested_output(*output, decoded).within("'outputs'"));
  }
  return decoded;
}

Result<InferResponse> read_rest_response(const JsonValue& root, ExternalTensorData external) {
  InferResponse response;
  OIP_ASSIGN(const JsonValue* model, member(root, "model_name", Kind::kString));
  response.model = model->text();
  OIP_ASSIGN(response.version, optional_string(root, "model_version"));
  OIP_ASSIGN(response.id, optional_string(root, "id"));
  OIP_ASSIGN(response.parameters, read_parameters(root, Side::kReply));
  OIP_ASSIGN(response.outputs, read_tensors(root, Side::kReply, external));
  return response;
}

// Tries the short cut for long arrays first. Any fault is then found afresh in the whole document, so that
// its message does not depend on the length of an array.
template <typename Message>
Result<Message> decode_with(Result<Message> (*read)(const JsonValue&, ExternalTensorData), RestParts parts,
                            std::span<const std::string> shared) {
  if (auto abridged = AbridgedJson::parse(parts.json)) {
    Result<Message> message = read(abridged->root(), {parts.binary, shared, &*abridged});
    if (message.ok() && abridged->all_taken()) return message;
  }
  OIP_ASSIGN(const JsonDocument document, JsonDocument::parse(parts.json));
  return read(document.root(), {parts.binary, shared});
}

}  // namespace

std::optional<Parameter> parameter_in(const JsonValue& value) {
  if (value.is(Kind::kBool)) return value.text() == "true";
  if (value.is(Kind::kString)) return std::string(value.text());
  if (value.is(Kind::kNumber)) return parse_numeric_parameter(value.text());
  return std::nullopt;
}

Result<RestParts> split_rest_body(std::string_view body, std::optional<std::string_view> json_length) {
  if (!json_length) return RestParts{.json = body};
  const auto length = parse_number<std::size_t>(*json_length);
  if (!length || *length == 0 || *length > body.size()) {
    return invalid_argument("{} is {}; it must be the length of the JSON, from 1 to {}", kJsonLengthHeader,
                            cite(*json_length), body.size());
  }
  return RestParts{body.substr(0, *length), body.substr(*length)};
}

Result<RestRequest> decode_rest_request(RestParts parts) { return decode_with(read_rest_request, parts, {}); }

Result<RestRequest> decode_raw_rest_request(std::string body, const ModelMetadata& model) {
  if (model.inputs.size() != 1)
    return invalid_argument("a raw request needs a model that declares one input, not {}",
                            model.inputs.size());
  Tensor input{model.inputs[0].name, model.inputs[0].datatype, model.inputs[0].shape};
  Shape& shape = input.shape;
  if (std::ranges::count(shape, kAnySize) > 1 && shape[0] == kAnySize) shape[0] = 1;
  if (std::ranges::count(shape, kAnySize) > 1)
    return invalid_argument("a raw request cannot tell the two variable sizes of {} apart", cite(input.name));
  const auto variable = std::ranges::find(shape, kAnySize);
  if (variable != shape.end()) *variable = 1;
  if (input.datatype == DataType::kBytes) {
    OIP_TRY(append_bytes_element(body, input.bytes));
  } else {
    OIP_ASSIGN(const std::size_t unit, min_byte_size(input.datatype, shape));
    if (variable != shape.end() && unit > 0) *variable = static_cast<std::int64_t>(body.size() / unit);
    input.bytes = std::move(body);
  }
  RestRequest decoded{.binary_outputs = {.by_default = true}};
  decoded.request.inputs.push_back(std::move(input));
  return decoded;
}

Result<InferResponse> decode_rest_response(RestParts parts, std::span<const std::string> shared_outputs) {
  return decode_with(read_rest_response, parts, shared_outputs);
}

}  // namespace oipcheck
