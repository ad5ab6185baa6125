#include "backends/codecs/grpc_stream.h"

#include "backends/codecs/grpc_parse.h"
#include "oip_extensions.pb.h"

namespace oipcheck {

std::string encode_streamed_message(StreamedMessage message) {
  inference::ModelStreamInferResponse envelope;
  envelope.set_error_message(std::move(message.error));
  envelope.set_infer_response(std::move(message.response));
  return envelope.SerializeAsString();
}

Result<StreamedMessage> decode_streamed_message(std::string_view bytes) {
  OIP_ASSIGN(auto envelope, parse_grpc<inference::ModelStreamInferResponse>(bytes));
  return StreamedMessage{envelope.error_message(), std::move(*envelope.mutable_infer_response())};
}

}  // namespace oipcheck
