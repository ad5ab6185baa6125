#include "backends/codecs/grpc_codec.h"

#include <google/protobuf/io/coded_stream.h>

#include <list>

#include "backends/codecs/content_types.h"
#include "backends/codecs/grpc_contents.h"
#include "backends/codecs/grpc_parse.h"
#include "backends/tensor/extensions.h"
#include "backends/tensor/text.h"

namespace oipcheck {
namespace {

using ParameterMap = google::protobuf::Map<std::string, inference::InferParameter>;
using TensorList = google::protobuf::RepeatedPtrField<inference::InferTensor>;
using RawList = google::protobuf::RepeatedPtrField<std::string>;

void write_parameters(const Parameters& parameters, ParameterMap& map) {
  for (const auto& [name, value] : parameters) {
    inference::InferParameter& field = map[name];
    if (const auto* flag = std::get_if<bool>(&value)) field.set_bool_param(*flag);
    if (const auto* integer = std::get_if<std::int64_t>(&value)) field.set_int64_param(*integer);
    if (const auto* large = std::get_if<std::uint64_t>(&value)) field.set_uint64_param(*large);
    if (const auto* real = std::get_if<double>(&value)) field.set_double_param(*real);
    if (const auto* text = std::get_if<std::string>(&value)) field.set_string_param(*text);
  }
}

Parameter narrowest(std::uint64_t value) {
  if (std::in_range<std::int64_t>(value)) return static_cast<std::int64_t>(value);
  return value;
}

Parameters read_parameters(const ParameterMap& map) {
  Parameters parameters;
  for (const auto& [name, field] : map) {
    if (field.has_bool_param()) parameters[name] = field.bool_param();
    if (field.has_int64_param()) parameters[name] = field.int64_param();
    if (field.has_uint64_param()) parameters[name] = narrowest(field.uint64_param());
    if (field.has_double_param()) parameters[name] = field.double_param();
    if (field.has_string_param()) parameters[name] = field.string_param();
  }
  return parameters;
}

// In shared memory, an input has no raw entry and an output has an empty one.
enum class Role : std::uint8_t { kInput, kOutput };

// Raw contents stay out of the message, which would hold a copy of them.
struct RawEntries {
  std::vector<std::string_view> views;
  std::list<Tensor> joined;
};

Status write_tensors(const std::vector<Tensor>& tensors, Role role, GrpcForm form, TensorList& list,
                     RawEntries& raw) {
  for (const Tensor& tensor : tensors) {
    inference::InferTensor& message = *list.Add();
    write_signature(tensor, message);
    write_parameters(parameters_to_send(tensor), *message.mutable_parameters());
    const bool elsewhere = in_shared_memory(tensor) && tensor.bytes.empty();
    if (elsewhere && (role == Role::kInput || form == GrpcForm::kTyped)) continue;
    const Tensor& data = tensor.packed ? raw.joined.emplace_back(joined(tensor)) : tensor;
    if (form == GrpcForm::kRaw) {
      raw.views.emplace_back(data.bytes);
    } else {
      OIP_TRY(write_typed_contents(data, *message.mutable_contents()).within(cite(tensor.name)));
    }
  }
  return {};
}

// `raw` is null in a typed message.
Result<Tensor> read_tensor(const inference::InferTensor& message, std::string* raw) {
  const auto datatype = parse_datatype(message.datatype());
  if (!datatype) return invalid_argument("unknown datatype {}", cite(message.datatype()));
  Tensor tensor{.name = message.name(),
                .datatype = *datatype,
                .shape = {message.shape().begin(), message.shape().end()},
                .parameters = read_parameters(message.parameters())};
  if (in_shared_memory(tensor)) {
    if (typed_element_count(message.contents()) == 0 && (raw == nullptr || raw->empty())) return tensor;
    return invalid_argument("has both data and {}", kRegionName);
  }
  if (raw != nullptr && typed_element_count(message.contents()) > 0)
    return invalid_argument("has typed contents in a message with raw contents");
  const auto read = [&](const Shape& shape) -> Result<std::string> {
    if (raw == nullptr) return read_typed_contents(message.contents(), tensor.datatype, shape);
    OIP_TRY(check_layout(tensor.datatype, shape, *raw));
    return std::move(*raw);
  };
  OIP_TRY(read_elements_into(tensor, read));
  return tensor;
}

Result<std::vector<Tensor>> read_tensors(const TensorList& list, RawList& raw, std::string_view role) {
  const auto is_inline = [](const inference::InferTensor& tensor) {
    return !tensor.parameters().contains(kRegionName);
  };
  const bool entry_for_each = raw.size() == list.size();
  if (!raw.empty() && !entry_for_each && raw.size() != std::ranges::count_if(list, is_inline)) {
    return invalid_argument("raw_{}_contents must have one entry per {}: got {} for {}", role, role,
                            raw.size(), list.size());
  }
  std::vector<Tensor> tensors;
  for (int i = 0, next_entry = 0; i < list.size(); ++i) {
    const bool has_entry = !raw.empty() && (entry_for_each || is_inline(list[i]));
    auto tensor = read_tensor(list[i], has_entry ? &raw[next_entry++] : nullptr);
    if (!tensor.ok()) return tensor.status().within(fmt::format("{} {}", role, cite(list[i].name())));
    tensors.push_back(*std::move(tensor));
  }
  return tensors;
}

template <typename Message, typename Source>
Message write_envelope(const Source& source) {
  Message message;
  message.set_model_name(source.model);
  message.set_model_version(source.version);
  message.set_id(source.id);
  write_parameters(source.parameters, *message.mutable_parameters());
  return message;
}

template <typename Target, typename Message>
Target read_envelope(const Message& message) {
  return {.model = message.model_name(),
          .version = message.model_version(),
          .id = message.id(),
          .parameters = read_parameters(message.parameters())};
}

// The raw field is the message's last.
Result<std::string> serialize(const google::protobuf::MessageLite& message, int raw_field,
                              const RawEntries& raw) {
  using google::protobuf::io::CodedOutputStream;
  std::size_t size = message.ByteSizeLong();
  for (const std::string_view entry : raw.views)
    size += 1 + CodedOutputStream::VarintSize64(entry.size()) + entry.size();
  if (size > kMaxMessageBytes)
    return invalid_argument("the message is larger than the limit of {} MiB", kMaxMessageBytes >> 20);
  std::string bytes(size, '\0');
  std::uint8_t* next = message.SerializeWithCachedSizesToArray(reinterpret_cast<std::uint8_t*>(bytes.data()));
  constexpr int kLengthDelimited = 2;
  for (const std::string_view entry : raw.views) {
    next = CodedOutputStream::WriteTagToArray(raw_field << 3 | kLengthDelimited, next);
    next = CodedOutputStream::WriteVarint64ToArray(entry.size(), next);
    next = CodedOutputStream::WriteRawToArray(entry.data(), static_cast<int>(entry.size()), next);
  }
  return bytes;
}

}  // namespace

Result<std::string> encode_grpc_request(const InferRequest& request, GrpcForm form) {
  auto message = write_envelope<inference::ModelInferRequest>(request);
  RawEntries raw;
  OIP_TRY(write_tensors(request.inputs, Role::kInput, form, *message.mutable_inputs(), raw));
  for (const RequestedOutput& output : request.outputs) {
    auto& wanted = *message.add_outputs();
    wanted.set_name(output.name);
    write_parameters(output.parameters, *wanted.mutable_parameters());
  }
  return serialize(message, inference::ModelInferRequest::kRawInputContentsFieldNumber, raw);
}

Result<GrpcRequest> decode_grpc_request(std::string_view message) {
  OIP_ASSIGN(auto parsed, parse_grpc<inference::ModelInferRequest>(message));
  GrpcRequest decoded{read_envelope<InferRequest>(parsed),
                      parsed.raw_input_contents().empty() ? GrpcForm::kTyped : GrpcForm::kRaw};
  OIP_ASSIGN(decoded.request.inputs,
             read_tensors(parsed.inputs(), *parsed.mutable_raw_input_contents(), "input"));
  // With all its inputs in shared memory a request has no form, and Triton's clients read only raw.
  if (std::ranges::all_of(decoded.request.inputs, in_shared_memory)) decoded.form = GrpcForm::kRaw;
  for (const auto& [name, value] : parsed.parameters()) {
    if (value.has_uint64_param()) decoded.unsigned_parameters.push_back(name);
  }
  for (const auto& output : parsed.outputs()) {
    decoded.request.outputs.push_back({output.name(), read_parameters(output.parameters())});
  }
  return decoded;
}

InferRequest decode_grpc_envelope(std::string_view message) {
  const auto parsed = parse_grpc<inference::ModelInferRequest>(message);
  return parsed.ok() ? read_envelope<InferRequest>(*parsed) : InferRequest();
}

Result<std::string> encode_grpc_response(const InferResponse& response, GrpcForm form) {
  if (!std::ranges::all_of(response.outputs, has_typed_field, &Tensor::datatype)) form = GrpcForm::kRaw;
  auto message = write_envelope<inference::ModelInferResponse>(response);
  RawEntries raw;
  OIP_TRY(write_tensors(response.outputs, Role::kOutput, form, *message.mutable_outputs(), raw));
  return serialize(message, inference::ModelInferResponse::kRawOutputContentsFieldNumber, raw);
}

Result<InferResponse> decode_grpc_response(std::string_view message,
                                           std::span<const std::string> shared_outputs) {
  OIP_ASSIGN(auto parsed, parse_grpc<inference::ModelInferResponse>(message));
  auto response = read_envelope<InferResponse>(parsed);
  // A reply need not say that an output is in shared memory.
  for (inference::InferTensor& output : *parsed.mutable_outputs()) {
    if (std::ranges::count(shared_outputs, output.name()) > 0)
      (*output.mutable_parameters())[kRegionName].mutable_string_param();
  }
  OIP_ASSIGN(response.outputs,
             read_tensors(parsed.outputs(), *parsed.mutable_raw_output_contents(), "output"));
  return response;
}

std::string decode_grpc_reply_id(std::string_view message) {
  const auto parsed = parse_grpc<inference::ModelInferResponse>(message);
  return parsed.ok() ? parsed->id() : "";
}

}  // namespace oipcheck
