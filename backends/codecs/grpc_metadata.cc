#include "backends/codecs/grpc_codec.h"
#include "backends/codecs/grpc_parse.h"
#include "backends/codecs/proto_json.h"
#include "backends/tensor/text.h"

namespace oipcheck {
namespace {

std::vector<TensorMetadata> read_signatures(
    const google::protobuf::RepeatedPtrField<inference::ModelMetadataResponse::TensorMetadata>& list) {
  std::vector<TensorMetadata> tensors;
  for (const auto& message : list) {
    const auto datatype = parse_datatype(message.datatype());
    if (!datatype) return {};
    TensorMetadata& tensor = tensors.emplace_back(TensorMetadata{message.name(), *datatype});
    for (const std::int64_t size : message.shape()) tensor.shape.push_back(std::max(size, kAnySize));
  }
  return tensors;
}

}  // namespace

std::string encode_grpc_model_reference(const ModelReference& model) {
  inference::ModelReadyRequest message;
  message.set_name(model.name);
  message.set_version(model.version);
  return message.SerializeAsString();
}

Result<ModelReference> decode_grpc_model_reference(std::string_view message) {
  OIP_ASSIGN(const auto parsed, parse_grpc<inference::ModelReadyRequest>(message));
  return ModelReference{parsed.name(), parsed.version()};
}

std::string encode_grpc_flag(bool value) {
  inference::ModelReadyResponse message;
  message.set_ready(value);
  return message.SerializeAsString();
}

Result<bool> decode_grpc_flag(std::string_view message) {
  OIP_ASSIGN(const auto parsed, parse_grpc<inference::ModelReadyResponse>(message));
  return parsed.ready();
}

std::string encode_grpc_metadata(const ServerMetadata& metadata) {
  inference::ServerMetadataResponse message;
  message.set_name(metadata.name);
  message.set_version(metadata.version);
  for (const std::string& extension : metadata.extensions) message.add_extensions(extension);
  return message.SerializeAsString();
}

std::string encode_grpc_metadata(const ModelMetadata& metadata) {
  inference::ModelMetadataResponse message;
  message.set_name(metadata.name);
  for (const std::string& version : metadata.versions) message.add_versions(version);
  message.set_platform(metadata.platform);
  for (const TensorMetadata& input : metadata.inputs) write_signature(input, *message.add_inputs());
  for (const TensorMetadata& output : metadata.outputs) write_signature(output, *message.add_outputs());
  return message.SerializeAsString();
}

ServerMetadata decode_grpc_server_metadata(std::string_view message) {
  const auto parsed = parse_grpc<inference::ServerMetadataResponse>(message);
  if (!parsed.ok()) return {};
  return {parsed->name(), parsed->version(), {parsed->extensions().begin(), parsed->extensions().end()}};
}

ModelMetadata decode_grpc_model_metadata(std::string_view message) {
  const auto parsed = parse_grpc<inference::ModelMetadataResponse>(message);
  if (!parsed.ok()) return {};
  return {parsed->name(),
          {parsed->versions().begin(), parsed->versions().end()},
          parsed->platform(),
          read_signatures(parsed->inputs()),
          read_signatures(parsed->outputs())};
}

std::string grpc_message_text(const std::string& type, const std::string& message) {
  const google::protobuf::LogSilencer silencer;
  const std::unique_ptr<google::protobuf::Message> parsed = new_message(type);
  if (!parsed || !parsed->ParseFromString(message)) return to_hex(message);
  return parsed->ShortDebugString();
}

}  // namespace oipcheck
