#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "backends/codecs/content_types.h"
#include "backends/codecs/json_tensor.h"
#include "backends/tensor/messages.h"

// Turns inference requests and responses into REST bodies and back. A body is plain JSON, or JSON followed by
// tensor bytes (Triton's binary tensor extension). The extension's own parameters are added and removed here;
// callers never see them.
namespace oipcheck {

inline constexpr std::string_view kJsonLengthHeader = "Inference-Header-Content-Length";
inline constexpr std::string_view kBinaryExtension = "binary_tensor_data";

struct RestBody {
  std::string bytes;
  std::optional<std::size_t> json_length;  // This is set when the binary extension is in use.

  std::string_view content_type() const {
    return json_length ? "application/octet-stream" : "application/json";
  }
};

// A body whose binary data still lies in the tensors, which must outlive it.
struct RestPieces {
  RestBody head;
  std::vector<std::string_view> binary;
  JoinedTensors joined;
};

// Which outputs a client wants as binary data.
struct BinaryOutputs {
  bool by_default = false;
  std::map<std::string, bool, std::less<>> by_name;

  bool includes(std::string_view name) const;
};

struct RestRequest {
  InferRequest request;  // It has no model or version, since those travel in the path.
  BinaryOutputs binary_outputs;
};

struct RestStyle {
  bool binary = false;  // This sends the inputs as binary data, and asks for the outputs so too.
  JsonLayout layout = JsonLayout::kFlat;
};

// Returns nothing unless the value is a string, a finite number or a boolean.
std::optional<Parameter> parameter_in(const JsonValue& value);

// Writes the member "parameters", unless there are none.
void write_parameters(const Parameters& parameters, JsonWriter& json);

Result<RestPieces> encode_rest_request_in_pieces(const InferRequest& request, RestStyle style);
Result<RestBody> encode_rest_request(const InferRequest& request, RestStyle style);
Result<RestBody> encode_rest_response(const InferResponse& response, const BinaryOutputs& binary_outputs);

// The two parts of a body that has been received. They point into it.
struct RestParts {
  std::string_view json;
  std::string_view binary;
};

// Cuts a body where the value of kJsonLengthHeader says; with no such header it is all JSON.
Result<RestParts> split_rest_body(std::string_view body, std::optional<std::string_view> json_length);

Result<RestRequest> decode_rest_request(RestParts parts);

// Reads a body that is nothing but the model's only input. A variable first size is 1 if there is another.
Result<RestRequest> decode_raw_rest_request(std::string body, const ModelMetadata& model);

// `shared_outputs` names the outputs that were asked for in shared memory, which come without data.
Result<InferResponse> decode_rest_response(RestParts parts, std::span<const std::string> shared_outputs = {});

}  // namespace oipcheck
