#pragma once

#include <google/protobuf/message.h>

#include "backends/tensor/status.h"

// Our Protobuf messages as JSON, the way Triton writes it.
namespace oipcheck {

// Of a type such as "ModelInferRequest". Null if there is none.
std::unique_ptr<google::protobuf::Message> new_message(const std::string& type);

enum class Defaults : std::uint8_t { kSpellOut, kOmit };
// Keys are the fields' own names, and 64-bit integers are numbers.
std::string to_json(const google::protobuf::Message& message, Defaults defaults = Defaults::kSpellOut);

enum class UnknownFields : std::uint8_t { kRefuse, kIgnore };

Status from_json(std::string_view json, google::protobuf::Message& message, UnknownFields unknown);

}  // namespace oipcheck
