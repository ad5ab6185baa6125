#pragma once

// The connection options say how to reach a deployed server, on either transport.

#include <string>

#include "backends/codecs/headers.h"
#include "backends/tensor/messages.h"

namespace oipcheck::transport {

struct ConnectionOptions {
  // Each of these three is the path of a PEM file, or is empty.
  std::string ca_certificates;
  std::string certificate;
  std::string key;  // By default it is in the certificate's file.
  bool insecure = false;
  Headers headers;  // They go with every request. On gRPC they are metadata.
  std::size_t max_reply_bytes = kMaxMessageBytes;

  bool mentions_tls() const { return insecure || !ca_certificates.empty() || !certificate.empty(); }
};

// The file in which this Linux keeps the certificates that it trusts, or null. libcurl knows only the place
// on the machine that built it. gRPC looks in the same places by itself.
const char* system_certificates();

// An empty path gives empty text.
Result<std::string> read_pem(const std::string& path);

// Reads "Name: value". The error does not quote the value, which may be a secret.
Result<std::pair<std::string, std::string>> parse_header(std::string_view line);

// Reads one header from each line that is not blank or a comment. The file may be a pipe.
Result<Headers> read_header_file(const std::string& path);

}  // namespace oipcheck::transport
