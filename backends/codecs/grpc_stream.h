#pragma once

#include "backends/tensor/status.h"

namespace oipcheck {

// What a server sends on ModelStreamInfer.
struct StreamedMessage {
  std::string error;     // Empty on success.
  std::string response;  // A serialized ModelInferResponse. With an error it has only the id.
};

std::string encode_streamed_message(StreamedMessage message);
Result<StreamedMessage> decode_streamed_message(std::string_view bytes);

}  // namespace oipcheck
