#include "backends/runtimes/sentencepiece.h"

#include "backends/system/companions.h"
#include "backends/tensor/text.h"

namespace oipcheck::backends {

Result<std::string> SentencePiece::padding_id() {
  const std::scoped_lock lock(mutex_);
  OIP_TRY(start());
  return padding_id_;
}

Result<std::string> SentencePiece::call(TokenizerMessage kind, std::string_view content) {
  const std::scoped_lock lock(mutex_);
  OIP_TRY(start());
  return exchange(kind, content);
}

Status SentencePiece::start() {
  if (helper_) return {};
  OIP_ASSIGN(helper_, ChildProcess::start({companion_path("oipcheck-tokenizer")}));
  const Result<std::string> id = exchange(TokenizerMessage::kLoad, model_);
  if (!id.ok()) {
    helper_.reset();
    return internal_error("SentencePiece cannot load the model: {}", id.status().message());
  }
  padding_id_ = *id;
  return {};
}

Result<std::string> SentencePiece::exchange(TokenizerMessage kind, std::string_view content) {
  const Channel& channel = helper_->channel();
  const auto reply =
      channel.send(static_cast<char>(kind) + std::string(content)) ? channel.receive() : std::nullopt;
  if (!reply) return internal_error("the tokenizer {}", std::exchange(helper_, nullptr)->stop());
  if (reply->starts_with(static_cast<char>(TokenizerMessage::kDone))) return reply->substr(1);
  return invalid_argument("{}", printable(reply->substr(1)));
}

}  // namespace oipcheck::backends
