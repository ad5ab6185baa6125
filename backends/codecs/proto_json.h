#pragma once

#include <google/protobuf/message.h>

#include "backends/tensor/status.h"

// Turns our Protobuf messages into JSON the way Triton writes it, and back.
namespace oipcheck {

// Makes an empty message of a type such as "ModelInferRequest". Returns null if there is no such type.
std::unique_ptr<google::protobuf::Message> new_message(const std::string& type);

enum class Defaults : std::uint8_t { kSpellOut, kOmit };
// Keys are the fields' own names, and 64-bit integers are numbers.
std::string to_json(const google::protobuf::Message& message, Defaults defaults = Defaults::kSpellOut);

enum class UnknownFields : std::uint8_t { kRefuse, kIgnore };

Status from_json(std::string_view json, google::protobuf::Message& message, UnknownFields unknown);

// Takes what Triton takes for a configuration that is sent to it, such as keys with no quotes.
Status from_loose_json(std::string_view json, google::protobuf::Message& message, UnknownFields unknown);

}  // namespace oipcheck
