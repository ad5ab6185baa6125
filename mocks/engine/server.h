#pragma once

// A server listens on one transport. This header has what the REST and gRPC servers share: their options and
// their base class.

#include <string>

#include "backends/tensor/messages.h"

namespace oipcheck::mocks {

// Each member is PEM text. With no certificate there is no TLS; with authorities, a client needs a
// certificate from one.
struct ServerTls {
  std::string certificate_chain;
  std::string key;
  std::string client_authorities;

  bool enabled() const { return !certificate_chain.empty(); }
};

inline constexpr std::size_t kDefaultMaxConnections = 900;

// This limits all of a request's headers or gRPC metadata. Each counts as the line "name: value\r\n".
inline constexpr std::size_t kMaxRequestHeaderBytes = std::size_t{64} << 10;

struct ListenOptions {
  std::string host = "127.0.0.1";
  int port = 0;  // Zero takes any free port.
  std::size_t max_request_bytes = kMaxMessageBytes;
  std::size_t max_connections = kDefaultMaxConnections;  // Only REST has this limit.
  ServerTls tls;
  int unknown_encoding_status = 415;  // On REST, this refuses a Content-Encoding that cannot be decoded.

  // Returns an address such as "127.0.0.1:8000" or "[::1]:8000".
  std::string address_with(int bound_port) const {
    if (host.find(':') == std::string::npos) return fmt::format("{}:{}", host, bound_port);
    return fmt::format("[{}]:{}", host, bound_port);
  }
};

// Empty the engine's slot before destroying a server, or it waits for open requests.
class Server {
 public:
  virtual ~Server() = default;
  // Returns HOST:PORT, with the port that was bound.
  virtual std::string address() const = 0;
};

}  // namespace oipcheck::mocks
