#include "transport/clients/connection_options.h"

#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <fstream>
#include <sstream>

#include "backends/system/descriptor.h"
#include "backends/system/whole_file.h"
#include "backends/tensor/text.h"

namespace oipcheck::transport {

const char* system_certificates() {
  static const char* const kFound = []() -> const char* {
    // Those of Debian and Alpine, Red Hat, and SUSE.
    for (const char* path : {"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt",
                             "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem", "/etc/ssl/ca-bundle.pem"}) {
      if (access(path, R_OK) == 0) return path;
    }
    return nullptr;
  }();
  return kFound;
}

Result<std::string> read_pem(const std::string& path) {
  constexpr std::size_t kMaxPemBytes = std::size_t{4} << 20;
  if (path.empty()) return std::string();
  Result<std::string> text = read_disk_file(path, kMaxPemBytes);
  if (text.ok() && text->find("-----BEGIN ") != std::string::npos) return text;
  return invalid_argument("{}: {}", printable(path), text.ok() ? "not a PEM file" : text.status().message());
}

// This is as strict as gRPC, which aborts on metadata that it does not like.
Result<std::pair<std::string, std::string>> parse_header(std::string_view line) {
  const std::size_t colon = line.find(':');
  const std::string_view name = line.substr(0, colon);
  const auto suits_name = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '-' || letter == '_' || letter == '.';
  };
  if (colon == std::string_view::npos || name.empty() || !std::ranges::all_of(name, suits_name))
    return invalid_argument("--header takes 'Name: value', with only letters, digits and '-_.' in the name");
  const std::string_view value = trim(line.substr(colon + 1));
  if (!std::ranges::all_of(value, [](char letter) { return letter >= ' ' && letter <= '~'; }))
    return invalid_argument("the value of --header {} must be printable ASCII", name);
  for (const std::string_view own :
       {"content-length", "content-type", "transfer-encoding", "inference-header-content-length"}) {
    if (to_lower(name) == own)
      return invalid_argument("--header cannot set {}, which depends on each request", name);
  }
  return std::pair(std::string(name), std::string(value));
}

Result<Headers> read_header_file(const std::string& path) {
  constexpr std::size_t kMaxFileBytes = std::size_t{1} << 20;
  std::string text(kMaxFileBytes + 1, '\0');
  std::ifstream file(path, std::ios::binary);
  file.read(text.data(), std::ssize(text));
  if (file.bad() || !file.is_open()) return invalid_argument("{}: {}", printable(path), last_system_error());
  if (!file.eof()) return invalid_argument("{}: a file of headers has at most 1 MiB", printable(path));
  text.resize(file.gcount());
  if (text.starts_with(kByteOrderMark)) text.erase(0, kByteOrderMark.size());

  Headers headers;
  std::istringstream lines(text);
  int number = 0;
  for (std::string line; std::getline(lines, line);) {
    ++number;
    if (line.ends_with('\r')) line.pop_back();
    if (trim(line).empty() || trim(line).starts_with('#')) continue;
    const auto header = parse_header(trim(line));
    OIP_TRY(header.status().within(fmt::format("{}:{}", printable(path), number)));
    headers.push_back(*header);
  }
  // A secret that was never filled in must not pass for a server that needs none.
  if (headers.empty()) return invalid_argument("{}: the file has no header", printable(path));
  return headers;
}

}  // namespace oipcheck::transport
