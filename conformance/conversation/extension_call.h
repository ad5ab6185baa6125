#pragma once

#include <google/protobuf/message.h>

#include "backends/codecs/grpc_parse.h"
#include "transport/endpoint/reply.h"

// An extension's call on either transport, in terms of its gRPC messages.
namespace oipcheck::conformance {

Request extension_request(Action action, const google::protobuf::Message& message, Transport transport);

// Of a reply that succeeded.
Result<std::string> serialized_reply(Action action, const transport::Reply& reply);

template <typename Message>
Result<Message> extension_reply(Action action, const transport::Reply& reply) {
  OIP_ASSIGN(const std::string bytes, serialized_reply(action, reply));
  return parse_grpc<Message>(bytes);
}

// For the calls about a model or a region, whose requests start alike.
Request named_request(Action action, const std::string& name, const std::string& version,
                      Transport transport);

}  // namespace oipcheck::conformance
