#pragma once

#include <google/protobuf/stubs/logging.h>

#include "backends/tensor/messages.h"
#include "oip_core.pb.h"

// These helpers work on Protobuf's generated classes, for the few sources that look inside gRPC messages.
namespace oipcheck {

template <typename Message>
Result<Message> parse_grpc(std::string_view bytes) {
  // Protobuf would print a peer's invalid UTF-8 to standard error; the caller reports it instead.
  const google::protobuf::LogSilencer silencer;
  Message message;
  if (bytes.size() <= kMaxMessageBytes &&
      message.ParseFromArray(bytes.data(), static_cast<int>(bytes.size())))
    return message;
  return invalid_argument(
      "the message is not a valid {}: bad protobuf encoding, or a string that is not UTF-8",
      Message::descriptor()->name());
}

// Copies the name, datatype and shape of a Tensor or a TensorMetadata into its message.
template <typename Message, typename Source>
void write_signature(const Source& tensor, Message& message) {
  message.set_name(tensor.name);
  message.set_datatype(std::string(name_of(tensor.datatype)));
  message.mutable_shape()->Add(tensor.shape.begin(), tensor.shape.end());
}

}  // namespace oipcheck
