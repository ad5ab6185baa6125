#pragma once

#include <map>
#include <optional>
#include <string>

#include "backends/codecs/grpc_wire.h"

// This is a short cut for large typed tensors of integers. Protobuf would parse them into an array that grows
// by doubling, and that takes up to eight bytes for each INT8. The short cut explains no fault: whatever it
// refuses is for Protobuf to parse afresh.
namespace oipcheck {

// Maps the position of a tensor in its message to the one field of its contents.
using LongArrays = std::map<int, WireField>;

// A ModelInferRequest or ModelInferResponse with each long array of integers left out, unchecked.
struct AbridgedMessage {
  std::string rest;
  LongArrays arrays;  // These point into the whole message.
};

// Returns nothing if there is no such array, or the message is not laid out as Protobuf writes one.
std::optional<AbridgedMessage> abridge_infer_message(std::string_view message);

}  // namespace oipcheck
