#include "transport/endpoint/raw_call.h"

#include "backends/codecs/rest_metadata.h"

namespace oipcheck::transport {

RawAnswer http_error(int status, std::string_view message) { return {status, encode_rest_error(message)}; }

bool is_legal_metadata(std::string_view name, std::string_view value) {
  constexpr std::string_view kNameCharacters = "abcdefghijklmnopqrstuvwxyz0123456789-_.";
  if (name.empty() || name.find_first_not_of(kNameCharacters) != std::string_view::npos) return false;
  if (name.ends_with("-bin")) return true;
  return std::ranges::all_of(value, [](char byte) { return byte >= ' ' && byte <= '~'; });
}

}  // namespace oipcheck::transport
