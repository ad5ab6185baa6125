// A libFuzzer target for the parser of request heads. The first byte is the size of the pieces to feed it.
#include <cstdlib>

#include "mocks/rest/request_head.h"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name.
extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  if (size == 0) return 0;
  const std::size_t piece_bytes = static_cast<unsigned char>(data[0]) + 1;
  const std::string_view input(data + 1, size - 1);

  oipcheck::mocks::RequestHeadParser at_once;
  const std::size_t taken_at_once = at_once.feed(input);
  oipcheck::mocks::RequestHeadParser in_pieces;
  std::size_t taken = 0;
  while (taken < input.size() && !in_pieces.done()) taken += in_pieces.feed(input.substr(taken, piece_bytes));

  // How the bytes arrive must make no difference.
  if (at_once.done() != in_pieces.done() || at_once.head() != in_pieces.head()) std::abort();
  if (at_once.refusal().has_value() != in_pieces.refusal().has_value()) std::abort();
  if (!at_once.refusal() && taken != taken_at_once) std::abort();
  for (const auto& [name, value] : at_once.head().headers) {
    if (name.empty() || (name + value).find_first_of("\r\n") != std::string::npos) std::abort();
  }
  return 0;
}
