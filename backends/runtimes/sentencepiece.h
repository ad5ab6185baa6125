#pragma once

#include <mutex>

#include "backends/system/child_process.h"

// The class SentencePiece turns text into token ids and back.
namespace oipcheck::backends {

// The first byte of each message to and from the helper program. Ids travel as UINT32.
enum class TokenizerMessage : char { kLoad = 'l', kEncode = 'e', kDecode = 'd', kDone = '+', kFailed = '-' };

// A SentencePiece model. It runs in a helper program, since the library has a Protobuf of its own inside that
// clashes with gRPC's. Thread-safe.
class SentencePiece {
 public:
  explicit SentencePiece(std::string model) : model_(std::move(model)) {}

  // The first call of any of these starts the helper. The id is that of the pad token, the end token, or 0.
  Result<std::string> padding_id();
  Result<std::string> encode(std::string_view text) { return call(TokenizerMessage::kEncode, text); }
  Result<std::string> decode(std::string_view ids) { return call(TokenizerMessage::kDecode, ids); }

 private:
  Result<std::string> call(TokenizerMessage kind, std::string_view content);
  Status start();
  Result<std::string> exchange(TokenizerMessage kind, std::string_view content);

  const std::string model_;
  std::mutex mutex_;
  std::unique_ptr<ChildProcess> helper_;
  std::string padding_id_;
};

}  // namespace oipcheck::backends
