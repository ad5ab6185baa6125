#pragma once

// The routes `generate` and `generate_stream` take and give one flat JSON object, in which a key names a
// tensor or a parameter. These functions map it onto an inference, as Triton does.

#include "backends/tensor/messages.h"

namespace oipcheck {

// The specification defines some parameters and allows any JSON value in one. Triton takes only scalars.
enum class GenerateRules : std::uint8_t { kSpecification, kTriton };

// The model's inputs give the datatypes and the shapes. If it declares none, each key outside `parameters`
// is a flat tensor of the datatype that its values suggest.
Result<InferRequest> decode_generate_request(std::string_view body, const ModelMetadata& model,
                                             GenerateRules rules);

// It loses the shapes and the choice of outputs, and fails for a text that is not UTF-8.
Result<std::string> encode_generate_request(const InferRequest& request);

// An output of one element is a bare value. A text goes as it is, even if it is not UTF-8.
std::string encode_generate_response(const InferResponse& response);

// Each key but those of the envelope becomes a flat output: BYTES, BOOL, INT64 or FP64. A nested value is
// one BYTES element that holds its JSON. This also reads MLServer's responses, which have tensors, and
// texts that are not UTF-8.
Result<InferResponse> decode_generate_response(std::string_view json);

std::string json_of(const Parameter& parameter);

// Whether the body is MLServer's, which is that of an inference. So is its reply.
bool has_tensors(std::string_view body);

// Returns the text of an object that is an error and no response.
std::optional<std::string> generate_error_in(std::string_view json);

}  // namespace oipcheck
