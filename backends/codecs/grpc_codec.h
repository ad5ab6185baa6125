#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "backends/tensor/messages.h"

// Turns the protocol's messages into serialized gRPC messages and back. Callers need none of Protobuf's
// headers.
namespace oipcheck {

inline constexpr std::string_view kGrpcServicePath = "/inference.GRPCInferenceService/";

// Elements travel either in a repeated field of their datatype, or as raw bytes after the tensors.
enum class GrpcForm : std::uint8_t { kTyped, kRaw };

// Returns false for FP16 and BF16, which only travel raw.
bool has_typed_field(DataType datatype);

struct GrpcRequest {
  InferRequest request;
  GrpcForm form = GrpcForm::kTyped;
  std::vector<std::string> unsigned_parameters;  // The request's parameters that came as a uint64.
};

Result<std::string> encode_grpc_request(const InferRequest& request, GrpcForm form);
Result<GrpcRequest> decode_grpc_request(std::string_view message);

// Reads only the model, version, id and parameters, for a request whose tensors cannot be read.
InferRequest decode_grpc_envelope(std::string_view message);

// Falls back to raw if an output has no typed field.
Result<std::string> encode_grpc_response(const InferResponse& response, GrpcForm form);
Result<InferResponse> decode_grpc_response(std::string_view message,
                                           std::span<const std::string> shared_outputs = {});

// Returns a reply's id even if its tensors cannot be read, and an empty one if the message does not parse.
std::string decode_grpc_reply_id(std::string_view message);

// The request of ModelReady and of ModelMetadata.
struct ModelReference {
  std::string name;
  std::string version;
};
std::string encode_grpc_model_reference(const ModelReference& model);
Result<ModelReference> decode_grpc_model_reference(std::string_view message);

// The replies of ServerLive, ServerReady and ModelReady are each one flag.
std::string encode_grpc_flag(bool value);
Result<bool> decode_grpc_flag(std::string_view message);

std::string encode_grpc_metadata(const ServerMetadata& metadata);
std::string encode_grpc_metadata(const ModelMetadata& metadata);

// These return whatever can be made out, and leave faults to the checks. A list of tensors comes back empty
// if one of them has an unknown datatype.
ServerMetadata decode_grpc_server_metadata(std::string_view message);
ModelMetadata decode_grpc_model_metadata(std::string_view message);

// Returns Protobuf's text form of a message such as "ModelInferRequest", or hex if it is not one.
std::string grpc_message_text(const std::string& type, const std::string& message);

}  // namespace oipcheck
