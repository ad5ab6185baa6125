// This is the helper program behind the class SentencePiece.
#include <sentencepiece_processor.h>

#include "backends/runtimes/sentencepiece.h"
#include "backends/tensor/tensor.h"

namespace oipcheck::backends {
namespace {

using Processor = sentencepiece::SentencePieceProcessor;

Status checked(const sentencepiece::util::Status& status) {
  if (status.ok()) return {};
  return invalid_argument("{}", status.error_message());
}

std::string bytes_of(const std::vector<int>& ids) {
  std::string bytes;
  for (const int id : ids) store(id, bytes);
  return bytes;
}

Result<std::string> decode(const Processor& processor, std::string_view bytes) {
  std::vector<int> ids;
  for (ElementCursor cursor(DataType::kUint32, bytes); !cursor.done();) {
    const auto id = load<std::uint32_t>(cursor.next());
    if (std::cmp_greater_equal(id, processor.GetPieceSize()))
      return invalid_argument("the id {} is not among the model's {} tokens", id, processor.GetPieceSize());
    ids.push_back(static_cast<int>(id));
  }
  std::string text;
  OIP_TRY(checked(processor.Decode(ids, &text)));
  return text;
}

Result<std::string> answer(Processor& processor, TokenizerMessage kind, std::string_view content) {
  if (kind == TokenizerMessage::kDecode) return decode(processor, content);
  if (kind == TokenizerMessage::kLoad) {
    OIP_TRY(checked(processor.LoadFromSerializedProto(content)));
    return bytes_of({processor.pad_id() >= 0 ? processor.pad_id() : std::max(processor.eos_id(), 0)});
  }
  std::vector<int> ids;
  OIP_TRY(checked(processor.Encode(content, &ids)));
  return bytes_of(ids);
}

void serve() {
  const Channel channel{Descriptor(Channel::kInheritedDescriptor)};
  Processor processor;
  while (const auto message = channel.receive()) {
    const Result<std::string> reply = answer(processor, static_cast<TokenizerMessage>(message->at(0)),
                                             std::string_view(*message).substr(1));
    if (reply.ok()) {
      channel.send(static_cast<char>(TokenizerMessage::kDone) + *reply);
    } else {
      channel.send(static_cast<char>(TokenizerMessage::kFailed) + reply.status().message());
    }
  }
}

}  // namespace
}  // namespace oipcheck::backends

int main() {  // NOLINT(bugprone-exception-escape): the parent reports how this ended.
  oipcheck::backends::serve();
}
