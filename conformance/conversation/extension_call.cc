#include "conformance/conversation/extension_call.h"

#include "backends/codecs/rest_extensions.h"
#include "oip_extensions.pb.h"

namespace oipcheck::conformance {

Request extension_request(Action action, const google::protobuf::Message& message, Transport transport) {
  if (transport != Transport::kRest)
    return RawGrpc{.method = std::string(grpc_method_of(action)), .body = message.SerializeAsString()};
  RestExtensionCall call = extension_request_to_rest(action, message.SerializeAsString());
  RawRest request{.method = std::string(http_method_of(action)),
                  .path = path_of(call.route),
                  .body = std::move(call.body)};
  if (!request.body.empty()) request.headers.emplace_back("Content-Type", "application/json");
  return request;
}

Result<std::string> serialized_reply(Action action, const transport::Reply& reply) {
  constexpr std::size_t kMaxReplyBytes = std::size_t{16} << 20;
  if (reply.body.size() > kMaxReplyBytes)
    return invalid_argument("it is larger than {} MiB", kMaxReplyBytes >> 20);
  return reply.on_rest() ? extension_reply_from_rest(action, reply.body) : reply.body;
}

Request named_request(Action action, const std::string& name, const std::string& version,
                      Transport transport) {
  inference::ModelConfigRequest request;
  request.set_name(name);
  request.set_version(version);
  return extension_request(action, request, transport);
}

}  // namespace oipcheck::conformance
