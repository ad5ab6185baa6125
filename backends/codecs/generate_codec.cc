#include "backends/codecs/generate_codec.h"

#include <map>
#include <ranges>
#include <set>

#include "backends/codecs/json_tree.h"
#include "backends/codecs/rest_codec.h"
#include "backends/tensor/element.h"
#include "backends/tensor/text.h"

namespace oipcheck {
namespace {

using JsonKind = JsonValue::Kind;
using Members = std::vector<std::pair<std::string_view, const JsonValue*>>;

Members members_of(const JsonValue& object) {
  Members members;
  const std::vector<const JsonValue*> children = object.children();
  for (std::size_t i = 0; i < children.size(); i += 2)
    members.emplace_back(children[i]->text(), children[i + 1]);
  return members;
}

std::span<const JsonValue> flat_values_of(const JsonValue& value) {
  return value.is(JsonKind::kArray) ? value.descendants() : std::span(&value, 1);
}

bool are_all(std::span<const JsonValue> values, JsonKind kind) {
  return std::ranges::all_of(values, [kind](const JsonValue& value) { return value.is(kind); });
}

Result<JsonDocument> parse_object(std::string_view json) {
  OIP_ASSIGN(JsonDocument document, JsonDocument::parse(json));
  if (document.root().is(JsonKind::kObject)) return document;
  return invalid_argument("it is {}, not an object", describe(document.root().kind()));
}

std::optional<DataType> datatype_suggested_by(std::span<const JsonValue> values) {
  if (are_all(values, JsonKind::kString)) return DataType::kBytes;
  if (are_all(values, JsonKind::kBool)) return DataType::kBool;
  if (!are_all(values, JsonKind::kNumber)) return std::nullopt;
  const auto is_signed = [](const JsonValue& value) {
    return parse_number<std::int64_t>(value.text()).has_value();
  };
  if (std::ranges::all_of(values, is_signed)) return DataType::kInt64;
  const auto is_unsigned = [](const JsonValue& value) {
    return parse_number<std::uint64_t>(value.text()).has_value();
  };
  return std::ranges::all_of(values, is_unsigned) ? DataType::kUint64 : DataType::kFp64;
}

Result<Tensor> tensor_suggested_by(std::string_view name, const JsonValue& value) {
  const std::optional<DataType> datatype = datatype_suggested_by(flat_values_of(value));
  Tensor tensor{std::string(name),
                datatype.value_or(DataType::kBytes),
                {datatype ? std::ssize(flat_values_of(value)) : 1}};
  if (datatype) {
    OIP_ASSIGN(tensor.bytes, read_json_data(value, *datatype, tensor.shape, Quoted::kRefuse));
  } else {
    OIP_TRY(append_bytes_element(JsonTree::of(value).dump(), tensor.bytes));
  }
  return tensor;
}

// The innermost variable axis takes what the fixed ones leave over, and any other has the size 1.
Result<Shape> shape_with_count(const Shape& declared, std::int64_t count) {
  Shape shape = declared;
  std::int64_t left = count;
  bool fits = true;
  for (const std::int64_t size : declared) {
    if (size <= 0) continue;
    fits = fits && left % size == 0;
    left /= size;
  }
  for (std::int64_t& size : std::views::reverse(shape)) {
    if (size == kAnySize) size = std::exchange(left, 1);
  }
  if (fits && left == 1) return shape;
  return invalid_argument("its shape {} cannot hold {}", format_shape(declared), count_of(count, "element"));
}

Result<Tensor> tensor_as_declared(const TensorMetadata& declared, const JsonValue& value) {
  const std::span<const JsonValue> values = flat_values_of(value);
  JsonKind kind = JsonKind::kNumber;
  if (declared.datatype == DataType::kBytes) kind = JsonKind::kString;
  if (declared.datatype == DataType::kBool) kind = JsonKind::kBool;
  if (!are_all(values, kind))
    return invalid_argument("it must be {} or a flat array of those", describe(kind))
        .because(Cause::kMalformedField);
  OIP_ASSIGN(Shape shape, shape_with_count(declared.shape, std::ssize(values)));
  Result<std::string> bytes = read_json_data(value, declared.datatype, shape, Quoted::kRefuse);
  if (!bytes.ok()) return bytes.status().because(Cause::kMalformedField);
  return Tensor{declared.name, declared.datatype, std::move(shape), *std::move(bytes)};
}

// These are the parameters that the specification names.
Status check_named_parameter(std::string_view name, const JsonValue& value) {
  const bool is_a_number = value.is(JsonKind::kNumber);
  const double number = is_a_number ? parse_number<double>(value.text()).value_or(-1) : -1;
  std::string_view wanted;
  if (name == "temperature" && number < 0) wanted = "a number of 0 or more";
  if (name == "top_p" && (number < 0 || number > 1)) wanted = "a number from 0 to 1";
  if (name == "max_tokens" && (!is_a_number || parse_number<std::int32_t>(value.text()).value_or(0) < 1))
    wanted = "a whole number of 1 or more";
  if (name == "stop" && !are_all(flat_values_of(value), JsonKind::kString)) wanted = "an array of strings";
  if (name == "details" && !value.is(JsonKind::kBool)) wanted = "true or false";
  if (wanted.empty()) return {};
  return invalid_argument("parameter '{}' must be {}", name, wanted);
}

class RequestMapper {
 public:
  RequestMapper(const ModelMetadata& model, GenerateRules rules)
      : model_(model), as_triton_(rules == GenerateRules::kTriton) {}

  Result<InferRequest> map(const JsonValue& root) && {
    for (const auto& [key, value] : members_of(root)) {
      if (value->is(JsonKind::kNull) && !as_triton_) continue;
      if (key == "parameters") {
        OIP_TRY(add_parameters(*value));
      } else if (key == "id") {
        OIP_TRY(add_id(*value));
      } else if (model_.inputs.empty()) {
        OIP_TRY(add_input(key, tensor_suggested_by(key, *value)));
      } else {
        OIP_TRY(add(key, *value));
      }
    }
    return std::move(request_);
  }

 private:
  Status add_parameters(const JsonValue& object) {
    if (!object.is(JsonKind::kObject))
      return invalid_argument("'parameters' must be an object").because(Cause::kMalformedField);
    for (const auto& [key, value] : members_of(object)) {
      if (value->is(JsonKind::kNull) && !as_triton_) continue;
      if (!as_triton_) OIP_TRY(check_named_parameter(key, *value));
      OIP_TRY(add(key, *value));
    }
    return {};
  }

  Status add_id(const JsonValue& value) {
    if (!value.is(JsonKind::kString))
      return invalid_argument("'id' must be a string").because(Cause::kMalformedField);
    request_.id = value.text();
    if (as_triton_ || find_named(model_.inputs, "id") != nullptr) return add("id", value);
    return {};
  }

  Status add(std::string_view key, const JsonValue& value) {
    if (const TensorMetadata* declared = find_named(model_.inputs, key))
      return add_input(key, tensor_as_declared(*declared, value));
    std::optional<Parameter> parameter = parameter_in(value);
    if (!parameter && as_triton_)
      return invalid_argument("parameter {} must be a string, a number or a boolean", cite(key));
    request_.parameters[std::string(key)] = parameter ? *std::move(parameter) : JsonTree::of(value).dump();
    return {};
  }

  Status add_input(std::string_view key, Result<Tensor> input) {
    OIP_TRY(input.status().within("input " + cite(key)));
    if (!input_names_.insert(key).second) return invalid_argument("input {} is given twice", cite(key));
    request_.inputs.push_back(*std::move(input));
    return {};
  }

  const ModelMetadata& model_;
  const bool as_triton_;
  InferRequest request_;
  std::set<std::string_view> input_names_;
};

std::string flat_json_of(const Tensor& tensor) {
  const bool is_bare = *element_count(tensor.shape) == 1;
  JsonWriter json;
  if (!is_bare) json.begin_array();
  if (tensor.datatype == DataType::kBytes) {
    for (ElementCursor cursor(tensor); !cursor.done();) json.string(cursor.next());
  } else if (!tensor.bytes.empty()) {
    std::string text;
    append_elements_text(tensor.datatype, tensor.bytes, text);
    json.token(text);
  }
  if (!is_bare) json.end_array();
  return json.take();
}

// Triton sends the halves of a character as raw bytes, which no parser takes. For the parser's sake, each
// byte beyond ASCII becomes a character of the private use area, which starts with one of these.
constexpr std::array<std::string_view, 2> kDisguises{"\xef\x9e", "\xef\x9f"};

std::string disguised(std::string_view bytes) {
  std::string text;
  for (const unsigned char byte : bytes) {
    if (byte >= 0x80) text += kDisguises.at(byte >= 0xc0 ? 1 : 0);
    text += static_cast<char>(byte >= 0xc0 ? byte - 0x40 : byte);
  }
  return text;
}

std::string undisguised(std::string_view text) {
  std::string bytes;
  while (!text.empty()) {
    const bool is_disguised = std::ranges::count(kDisguises, text.substr(0, 2)) > 0;
    bytes +=
        is_disguised ? static_cast<char>(text[2] + (text.starts_with(kDisguises[1]) ? 0x40 : 0)) : text[0];
    text.remove_prefix(is_disguised ? 3 : 1);
  }
  return bytes;
}

Result<InferResponse> decode_with_raw_bytes(std::string_view json) {
  OIP_ASSIGN(InferResponse response, decode_generate_response(disguised(json)));
  response.id = undisguised(response.id);
  response.model = undisguised(response.model);
  for (Tensor& output : response.outputs) {
    output.name = undisguised(output.name);
    if (output.datatype != DataType::kBytes) continue;
    std::string bytes;
    for (ElementCursor cursor(output); !cursor.done();)
      OIP_TRY(append_bytes_element(undisguised(cursor.next()), bytes));
    output.bytes = std::move(bytes);
  }
  return response;
}

}  // namespace

std::string json_of(const Parameter& parameter) {
  if (const auto* text = std::get_if<std::string>(&parameter)) return JsonWriter().string(*text).take();
  if (!std::holds_alternative<double>(parameter)) return describe(parameter);
  Tensor number{.datatype = DataType::kFp64};
  store(std::get<double>(parameter), number.bytes);
  return flat_json_of(number);
}

Result<InferRequest> decode_generate_request(std::string_view body, const ModelMetadata& model,
                                             GenerateRules rules) {
  const Result<JsonDocument> document = parse_object(body);
  if (!document.ok()) return document.status().within("the body").because(Cause::kMalformedField);
  return RequestMapper(model, rules).map(document->root());
}

Result<std::string> encode_generate_request(const InferRequest& request) {
  JsonWriter json;
  json.begin_object();
  if (!request.id.empty()) json.key("id").string(request.id);
  for (const Tensor& input : request.inputs) json.key(input.name).token(flat_json_of(input));
  write_parameters(request.parameters, json);
  std::string body = json.end_object().take();
  if (!is_utf8(body)) return invalid_argument("a text is not UTF-8");
  return body;
}

std::string encode_generate_response(const InferResponse& response) {
  // Triton sorts the keys.
  std::map<std::string_view, std::string> members;
  for (const auto& [name, value] : response.parameters) members[name] = json_of(value);
  for (const Tensor& output : response.outputs) members[output.name] = flat_json_of(output);
  if (!response.id.empty()) members["id"] = json_of(response.id);
  members["model_name"] = json_of(response.model);
  members["model_version"] = json_of(response.version);
  JsonWriter json;
  json.begin_object();
  for (const auto& [key, value] : members) json.key(key).token(value);
  return json.end_object().take();
}

Result<InferResponse> decode_generate_response(std::string_view json) {
  if (!is_utf8(json)) return decode_with_raw_bytes(json);
  OIP_ASSIGN(const JsonDocument document, parse_object(json));
  if (const JsonValue* outputs = document.root().find("outputs");
      outputs != nullptr && outputs->is(JsonKind::kArray)) {
    if (Result<InferResponse> with_tensors = decode_rest_response({json}); with_tensors.ok())
      return with_tensors;
  }
  InferResponse response;
  const std::map<std::string_view, std::string*> envelope{
      {"id", &response.id}, {"model_name", &response.model}, {"model_version", &response.version}};
  for (const auto& [key, value] : members_of(document.root())) {
    if (value->is(JsonKind::kNull)) continue;
    if (!envelope.contains(key)) {
      OIP_ASSIGN(response.outputs.emplace_back(), tensor_suggested_by(key, *value));
    } else if (value->is(JsonKind::kString)) {
      *envelope.at(key) = value->text();
    } else {
      return invalid_argument("'{}' is {}, not a string", key, describe(value->kind()));
    }
  }
  return response;
}

bool has_tensors(std::string_view body) { return decode_rest_request({body}).ok(); }

std::optional<std::string> generate_error_in(std::string_view json) {
  if (json.find(R"("error")") == std::string_view::npos) return std::nullopt;
  const Result<JsonDocument> document = parse_object(json);
  const JsonValue* error = document.ok() ? document->root().find("error") : nullptr;
  if (error == nullptr || error->is(JsonKind::kNull)) return std::nullopt;
  // Beside a model's name and other outputs, it is an output unless it has something to say.
  const bool has_a_message =
      error->is(JsonKind::kObject) || (error->is(JsonKind::kString) && !error->text().empty());
  constexpr std::array kBesideAnError{"error", "id", "model_name", "model_version"};
  const auto is_an_output = [&](const auto& member) {
    return std::ranges::count(kBesideAnError, member.first) == 0;
  };
  if (!has_a_message && document->root().find("model_name") != nullptr &&
      std::ranges::any_of(members_of(document->root()), is_an_output))
    return std::nullopt;
  return error->is(JsonKind::kString) ? std::string(error->text()) : JsonTree::of(*error).dump();
}

}  // namespace oipcheck
