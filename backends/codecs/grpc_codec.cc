#include "backends/codecs/grpc_codec.h"

#include "backends/codecs/content_types.h"
#include "backends/codecs/grpc_contents.h"
#include "backends/codecs/grpc_long_arrays.h"
#include "backends/codecs/grpc_parse.h"
#include "backends/codecs/grpc_wire.h"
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

// Writes a ModelInferRequest or a ModelInferResponse, with the same bytes as Protobuf would. The elements go
// straight from the tensors into the result, so the tensors must outlive the writer.
class InferMessageWriter {
 public:
  InferMessageWriter(Role role, GrpcForm form) : role_(role), form_(form) {}

  Status add_tensor(const Tensor& tensor) {
    inference::InferTensor head;
    write_signature(tensor, head);
    write_parameters(parameters_to_send(tensor), *head.mutable_parameters());
    TensorField& field = tensors_.emplace_back(TensorField{head.SerializeAsString()});
    const bool only_in_shared_memory = in_shared_memory(tensor) && tensor.bytes.empty();
    if (only_in_shared_memory && (role_ == Role::kInput || form_ == GrpcForm::kTyped)) return {};
    const Tensor& data = joined_.as_sent(tensor);
    if (form_ == GrpcForm::kRaw) {
      raw_contents_.emplace_back(data.bytes);
      return {};
    }
    const Result<TypedContentsWriter> contents = TypedContentsWriter::create(data);
    if (!contents.ok()) return contents.status().within(cite(tensor.name));
    field.contents = *contents;
    return {};
  }

  // Fields go in the order of their numbers: `envelope`, the tensors, `requested_outputs`, the raw contents.
  // Both arguments are serialized messages that have only those fields.
  Result<std::string> finish(std::string_view envelope, std::string_view requested_outputs = {}) const {
    std::size_t size = envelope.size() + requested_outputs.size();
    for (const TensorField& tensor : tensors_) size += field_bytes(tensor.size_bytes());
    for (const std::string_view entry : raw_contents_) size += field_bytes(entry.size());
    if (size > kMaxMessageBytes)
      return invalid_argument("the message is larger than the limit of {} MiB", kMaxMessageBytes >> 20);

    std::string message;
    message.reserve(size);
    message += envelope;
    for (const TensorField& tensor : tensors_) {
      begin_field(tensors_field(), tensor.size_bytes(), message);
      tensor.append_to(message);
    }
    message += requested_outputs;
    for (const std::string_view entry : raw_contents_) {
      begin_field(raw_contents_field(), entry.size(), message);
      message += entry;
    }
    return message;
  }

 private:
  struct TensorField {
    std::string head;  // A serialized InferTensor with all but its contents, which are its last field.
    std::optional<TypedContentsWriter> contents;

    std::size_t size_bytes() const {
      return head.size() + (contents ? field_bytes(contents->size_bytes()) : 0);
    }

    void append_to(std::string& message) const {
      message += head;
      if (!contents) return;
      begin_field(inference::InferTensor::kContentsFieldNumber, contents->size_bytes(), message);
      contents->append_to(message);
    }
  };

  int tensors_field() const {
    if (role_ == Role::kInput) return inference::ModelInferRequest::kInputsFieldNumber;
    return inference::ModelInferResponse::kOutputsFieldNumber;
  }

  int raw_contents_field() const {
    if (role_ == Role::kInput) return inference::ModelInferRequest::kRawInputContentsFieldNumber;
    return inference::ModelInferResponse::kRawOutputContentsFieldNumber;
  }

  Role role_;
  GrpcForm form_;
  std::vector<TensorField> tensors_;
  std::vector<std::string_view> raw_contents_;
  JoinedTensors joined_;
};

// `raw` is the tensor's raw entry, whose bytes this takes. It is null in a typed message. `long_array` is
// null unless the tensor's contents were left out of `message`.
Result<Tensor> read_tensor(const inference::InferTensor& message, std::string* raw,
                           const WireField* long_array) {
  const auto datatype = parse_datatype(message.datatype());
  if (!datatype) return invalid_argument("unknown datatype {}", cite(message.datatype()));
  Tensor tensor{.name = message.name(),
                .datatype = *datatype,
                .shape = {message.shape().begin(), message.shape().end()},
                .parameters = read_parameters(message.parameters())};
  if (long_array != nullptr) {
    if (raw != nullptr || in_shared_memory(tensor) || message.has_contents())
      return invalid_argument("has other data");
    OIP_ASSIGN(tensor.bytes, read_long_array(*long_array, tensor.datatype, tensor.shape));
    return tensor;
  }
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

Result<std::vector<Tensor>> read_tensors(const TensorList& list, RawList& raw, const LongArrays& long_arrays,
                                         std::string_view role) {
  const auto is_inline = [](const inference::InferTensor& tensor) {
    return !tensor.parameters().contains(kRegionName);
  };
  const bool entry_for_each = raw.size() == list.size();
  if (!raw.empty() && !entry_for_each && raw.size() != std::ranges::count_if(list, is_inline)) {
    return invalid_argument("raw_{}_contents must have one entry per {}: got {} for {}", role, role,
                            raw.size(), list.size());
  }
  std::vector<Tensor> tensors;
  int next_entry = 0;
  for (const inference::InferTensor& message : list) {
    std::string* entry = nullptr;
    if (!raw.empty() && (entry_for_each || is_inline(message))) entry = &raw[next_entry++];
    const auto long_array = long_arrays.find(static_cast<int>(tensors.size()));
    auto tensor =
        read_tensor(message, entry, long_array == long_arrays.end() ? nullptr : &long_array->second);
    if (!tensor.ok()) return tensor.status().within(fmt::format("{} {}", role, cite(message.name())));
    tensors.push_back(*std::move(tensor));
  }
  return tensors;
}

template <typename Message, typename Source>
std::string serialize_envelope(const Source& source) {
  Message message;
  message.set_model_name(source.model);
  message.set_model_version(source.version);
  message.set_id(source.id);
  write_parameters(source.parameters, *message.mutable_parameters());
  return message.SerializeAsString();
}

template <typename Target, typename Message>
Target read_envelope(const Message& message) {
  return {.model = message.model_name(),
          .version = message.model_version(),
          .id = message.id(),
          .parameters = read_parameters(message.parameters())};
}

std::string serialize_requested_outputs(const std::vector<RequestedOutput>& outputs) {
  inference::ModelInferRequest message;
  for (const RequestedOutput& output : outputs) {
    auto& wanted = *message.add_outputs();
    wanted.set_name(output.name);
    write_parameters(output.parameters, *wanted.mutable_parameters());
  }
  return message.SerializeAsString();
}

Result<GrpcRequest> read_grpc_request(std::string_view message, const LongArrays& long_arrays) {
  OIP_ASSIGN(auto parsed, parse_grpc<inference::ModelInferRequest>(message));
  GrpcRequest decoded{read_envelope<InferRequest>(parsed),
                      parsed.raw_input_contents().empty() ? GrpcForm::kTyped : GrpcForm::kRaw};
  OIP_ASSIGN(decoded.request.inputs,
             read_tensors(parsed.inputs(), *parsed.mutable_raw_input_contents(), long_arrays, "input"));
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

Result<InferResponse> read_grpc_response(std::string_view message, const LongArrays& long_arrays,
                                         std::span<const std::string> shared_outputs) {
  OIP_ASSIGN(auto parsed, parse_grpc<inference::ModelInferResponse>(message));
  auto response = read_envelope<InferResponse>(parsed);
  // A reply need not say that an output is in shared memory.
  for (inference::InferTensor& output : *parsed.mutable_outputs()) {
    if (std::ranges::count(shared_outputs, output.name()) > 0)
      (*output.mutable_parameters())[kRegionName].mutable_string_param();
  }
  OIP_ASSIGN(response.outputs,
             read_tensors(parsed.outputs(), *parsed.mutable_raw_output_contents(), long_arrays, "output"));
  return response;
}

}  // namespace

Result<std::string> encode_grpc_request(const InferRequest& request, GrpcForm form) {
  InferMessageWriter writer(Role::kInput, form);
  for (const Tensor& input : request.inputs) OIP_TRY(writer.add_tensor(input));
  return writer.finish(serialize_envelope<inference::ModelInferRequest>(request),
                       serialize_requested_outputs(request.outputs));
}

Result<GrpcRequest> decode_grpc_request(std::string_view message) {
  if (const auto abridged = abridge_infer_message(message)) {
    Result<GrpcRequest> request = read_grpc_request(abridged->rest, abridged->arrays);
    if (request.ok()) return request;
  }
  return read_grpc_request(message, {});
}

InferRequest decode_grpc_envelope(std::string_view message) {
  const auto parsed = parse_grpc<inference::ModelInferRequest>(message);
  return parsed.ok() ? read_envelope<InferRequest>(*parsed) : InferRequest();
}

Result<std::string> encode_grpc_response(const InferResponse& response, GrpcForm form) {
  if (!std::ranges::all_of(response.outputs, has_typed_field, &Tensor::datatype)) form = GrpcForm::kRaw;
  InferMessageWriter writer(Role::kOutput, form);
  for (const Tensor& output : response.outputs) OIP_TRY(writer.add_tensor(output));
  return writer.finish(serialize_envelope<inference::ModelInferResponse>(response));
}

Result<InferResponse> decode_grpc_response(std::string_view message,
                                           std::span<const std::string> shared_outputs) {
  if (const auto abridged = abridge_infer_message(message)) {
    Result<InferResponse> response = read_grpc_response(abridged->rest, abridged->arrays, shared_outputs);
    if (response.ok()) return response;
  }
  return read_grpc_response(message, {}, shared_outputs);
}

std::string decode_grpc_reply_id(std::string_view message) {
  const auto parsed = parse_grpc<inference::ModelInferResponse>(message);
  return parsed.ok() ? parsed->id() : "";
}

}  // namespace oipcheck
