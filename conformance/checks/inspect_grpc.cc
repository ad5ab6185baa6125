#include "backends/codecs/grpc_codec.h"
#include "backends/codecs/grpc_contents.h"
#include "backends/codecs/grpc_long_arrays.h"
#include "backends/codecs/grpc_parse.h"
#include "backends/codecs/grpc_wire.h"
#include "conformance/checks/inspection.h"

namespace oipcheck::conformance {
namespace {

std::optional<DataType> require_datatype(Inspection& inspection, RuleId if_absent, const std::string& name,
                                         const std::string& subject) {
  const std::optional<DataType> datatype = parse_datatype(name);
  if (inspection.require(if_absent, !name.empty(), "{} has no datatype", subject))
    inspection.require("dtype.known", datatype.has_value(), "{} has the datatype {}", subject, cite(name));
  return datatype;
}

// Our message leaves this field undecoded, since MLServer gives it another type. A client that is made from
// the specification cannot read the reply at all if an entry is not two strings.
void inspect_properties(Inspection& inspection, const inference::ModelMetadataResponse& metadata) {
  constexpr int kPropertiesField = 6;
  inspection.judgement.applied("model.properties");
  const auto& unknown = inference::ModelMetadataResponse::GetReflection()->GetUnknownFields(metadata);
  for (int i = 0; i < unknown.field_count(); ++i) {
    const google::protobuf::UnknownField& field = unknown.field(i);
    if (field.number() != kPropertiesField) continue;
    // A model's name and version lie in a message as a map's key and value do.
    const bool is_two_strings = field.type() == google::protobuf::UnknownField::TYPE_LENGTH_DELIMITED &&
                                decode_grpc_model_reference(field.length_delimited()).ok();
    inspection.require("model.properties", is_two_strings,
                       "an entry of field 6, properties, is not two strings");
  }
}

void inspect_model_metadata(Inspection& inspection) {
  const auto metadata = parse_grpc<inference::ModelMetadataResponse>(inspection.reply.body);
  if (!inspection.require("model.metadata", metadata.status(), "the reply")) return;
  inspect_metadata_name(inspection, metadata->name());
  inspect_properties(inspection, *metadata);
  for (const auto* tensors : {&metadata->inputs(), &metadata->outputs()}) {
    for (const auto& tensor : *tensors) {
      const std::string subject = "tensor " + cite(tensor.name());
      inspection.require("model.tensor-metadata", !tensor.name().empty(), "a tensor has no name");
      require_datatype(inspection, "model.tensor-metadata", tensor.datatype(), subject);
      for (const std::int64_t size : tensor.shape())
        inspection.require("model.tensor-metadata", size >= kAnySize, "the shape of {} holds {}", subject,
                           size);
    }
  }
}

void inspect_typed(Inspection& inspection, const inference::InferTensorContents& contents,
                   const Tensor& output, const std::string& subject) {
  const std::size_t found = typed_element_count(contents);
  const std::size_t count = *element_count(output.shape);
  if (!has_typed_field(output.datatype)) {
    inspection.require("grpc.fp16-raw", found == 0 && count == 0,
                       "{} is {}, but the reply has no raw contents", subject, name_of(output.datatype));
  } else if (inspection.require("tensor.count", found == count, "{} has the shape {} but {}", subject,
                                format_shape(output.shape), count_of(found, "element"))) {
    // Numbers that have been read once need no second copy.
    if (inspection.reply.response.ok() && output.datatype != DataType::kBytes) {
      inspection.judgement.applied("grpc.typed-field");
    } else {
      inspection.require("grpc.typed-field",
                         read_typed_contents(contents, output.datatype, output.shape).status(), subject);
    }
  }
}

void inspect_raw(Inspection& inspection, std::string_view bytes, const Tensor& output,
                 const std::string& subject) {
  if (output.datatype == DataType::kFp16) inspection.judgement.applied("grpc.fp16-raw");
  if (output.datatype != DataType::kBytes &&
      !inspection.require("grpc.raw-layout", check_byte_size(output.datatype, output.shape, bytes.size()),
                          subject))
    return;
  if (output.datatype == DataType::kBytes || output.datatype == DataType::kBool)
    inspection.require("grpc.raw-encoding", check_layout(output.datatype, output.shape, bytes), subject);
}

// Parsing would copy the raw contents, so this takes off those that end the message, as they usually do.
std::vector<std::string_view> take_raw_contents(std::string_view& message) {
  std::vector<std::string_view> raw;
  std::size_t kept = 0;
  for (std::string_view unread = message; !unread.empty();) {
    const std::optional<WireField> field = take_field(unread);
    if (!field) return {};
    if (field->number == inference::ModelInferResponse::kRawOutputContentsFieldNumber) {
      raw.push_back(field->value);
    } else {
      raw.clear();
      kept = message.size() - unread.size();
    }
  }
  message = message.substr(0, kept);
  return raw;
}

void inspect_infer(Inspection& inspection) {
  std::string_view body = inspection.reply.body;
  // If the reply could be decoded, its long arrays are in the right fields and have the right counts.
  std::optional<AbridgedMessage> abridged;
  if (inspection.reply.response.ok()) abridged = abridge_infer_message(body);
  if (abridged) body = abridged->rest;
  std::vector<std::string_view> raw = take_raw_contents(body);
  const auto response = parse_grpc<inference::ModelInferResponse>(body);
  if (!inspection.require("infer.envelope", response.status(), "the reply") ||
      !inspection.require("error.status",
                          !response->outputs().empty() || !response->parameters().contains("error"),
                          "OK came with no outputs and a parameter 'error'"))
    return;
  raw.insert(raw.begin(), response->raw_output_contents().begin(), response->raw_output_contents().end());
  const bool typed = abridged || std::ranges::any_of(response->outputs(), [](const auto& output) {
                       return typed_element_count(output.contents()) > 0;
                     });
  if (const auto& asked = inspection.reply.asked.inference; asked && asked->raw_contents)
    inspection.require("grpc.raw-reply", !raw.empty() || !typed, "a raw request got typed contents");
  if (!raw.empty() &&
      (!inspection.require("grpc.no-mixing", !typed, "the reply has both raw and typed contents") ||
       !inspection.require("grpc.raw-layout", std::ssize(raw) == response->outputs_size(),
                           "the reply has {} but {} in raw_output_contents",
                           count_of(response->outputs_size(), "output"), raw.size())))
    return;
  for (int i = 0; i < response->outputs_size(); ++i) {
    const inference::InferTensor& message = response->outputs(i);
    const std::string subject = "output " + cite(message.name());
    const Shape shape(message.shape().begin(), message.shape().end());
    inspection.require("infer.output-fields", !message.name().empty(), "output {} has no name", i);
    const auto datatype = require_datatype(inspection, "infer.output-fields", message.datatype(), subject);
    if (!datatype || !inspection.require("infer.output-fields", element_count(shape).status(), subject))
      continue;
    if (inspection.is_shared(message.name())) {
      inspection.require("shm.no-inline-data",
                         typed_element_count(message.contents()) == 0 && (raw.empty() || raw[i].empty()),
                         "{} is in shared memory, but has data as well", subject);
      continue;
    }
    const Tensor output{.datatype = *datatype, .shape = shape};
    if (abridged && abridged->arrays.contains(i)) {
      inspection.judgement.applied("tensor.count");
      inspection.judgement.applied("grpc.typed-field");
    } else if (raw.empty()) {
      inspect_typed(inspection, message.contents(), output, subject);
    } else {
      inspect_raw(inspection, raw[i], output, subject);
    }
  }
}

}  // namespace

void inspect_grpc(Inspection& inspection) {
  if (!inspection.reply.succeeded()) return;
  const Action action = inspection.route().action;
  if (action == Action::kInfer) inspect_infer(inspection);
  if (action == Action::kModelMetadata) inspect_model_metadata(inspection);
  if (action == Action::kServerMetadata)
    inspection.require("server.metadata",
                       parse_grpc<inference::ServerMetadataResponse>(inspection.reply.body).status(),
                       "the reply");
}

}  // namespace oipcheck::conformance
