#include "backends/codecs/base64.h"

#include <openssl/evp.h>

#include "backends/tensor/text.h"

namespace oipcheck {
namespace {

// Each of OpenSSL's two functions writes at most twice as much, and a NUL.
std::optional<std::string> recode(decltype(&EVP_EncodeBlock) function, std::string_view from) {
  std::string to(2 * from.size() + 4, '\0');
  const int size = function(reinterpret_cast<unsigned char*>(to.data()),
                            reinterpret_cast<const unsigned char*>(std::to_address(from.begin())),
                            static_cast<int>(from.size()));
  if (size < 0) return std::nullopt;
  to.resize(size);
  return to;
}

}  // namespace

std::string to_base64(std::string_view bytes) { return recode(EVP_EncodeBlock, bytes).value(); }

Result<std::string> from_base64(std::string_view text) {
  std::string bytes = recode(EVP_DecodeBlock, text).value_or("");
  // OpenSSL decodes the padding too.
  bytes.resize(bytes.size() - std::min(bytes.size(), text.size() - (text.find_last_not_of('=') + 1)));
  if (to_base64(bytes) == text) return bytes;
  return invalid_argument("{} is not base64", cite(text));
}

}  // namespace oipcheck
