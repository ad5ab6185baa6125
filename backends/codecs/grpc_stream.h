#pragma once

#include "backends/tensor/status.h"

// A StreamedMessage is the envelope around each reply on the streaming call, ModelStreamInfer.
namespace oipcheck {

struct StreamedMessage {
  std::string error;     // This is empty on success.
  std::string response;  // A serialized ModelInferResponse. With an error it has only the id.
};

std::string encode_streamed_message(StreamedMessage message);
Result<StreamedMessage> decode_streamed_message(std::string_view bytes);

}  // namespace oipcheck
