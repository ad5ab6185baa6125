#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "backends/tensor/tensor.h"

// These are the protocol's messages, free of any wire form. An empty id or version is an absent one.
namespace oipcheck {

// The largest request or reply that the mock and the harness read, after any decompression.
inline constexpr std::size_t kMaxMessageBytes = std::size_t{1} << 30;

inline constexpr std::string_view kSequenceId = "sequence_id";
inline constexpr std::string_view kSequenceStart = "sequence_start";
inline constexpr std::string_view kSequenceEnd = "sequence_end";
inline constexpr std::size_t kMaxSequenceIdBytes = 128;

struct RequestedOutput {
  std::string name;
  Parameters parameters;

  bool operator==(const RequestedOutput&) const = default;
};

struct InferRequest {
  std::string model;
  std::string version;
  std::string id;
  Parameters parameters;
  std::vector<Tensor> inputs;
  std::vector<RequestedOutput> outputs;  // An empty list asks for all outputs.

  bool operator==(const InferRequest&) const = default;
};

struct InferResponse {
  std::string model;
  std::string version;
  std::string id;
  Parameters parameters;
  std::vector<Tensor> outputs;
  bool made_up = false;  // The mock sets this where no model has computed the outputs.
};

struct ServerMetadata {
  std::string name;
  std::string version;
  std::vector<std::string> extensions;
};

struct TensorMetadata {
  std::string name;
  DataType datatype = DataType::kFp32;
  Shape shape;
};

struct ModelMetadata {
  std::string name;
  std::vector<std::string> versions;
  std::string platform;
  std::vector<TensorMetadata> inputs;
  std::vector<TensorMetadata> outputs;
};

}  // namespace oipcheck
