#pragma once

#include <chrono>
#include <memory>
#include <string>

#include "conformance/checks/reply.h"
#include "harness/targets/connection_options.h"
#include "harness/targets/interruption.h"

namespace oipcheck {

struct Service;

struct SendOptions {
  Wire wire = Wire::kDirect;
  JsonLayout json_layout = JsonLayout::kFlat;
  std::chrono::milliseconds timeout{0};  // For the whole exchange.
  bool follows_redirects = true;         // Never to another scheme, host or port.
  // A fixture's raw step pins the bytes of its reply as they come, unless it asks for compression.
  bool pins_raw_bytes = false;
  bool survives_interruption = false;
  // Closes the connection afterwards if others are busy, for servers that attend to one at a time.
  bool make_way = false;
};

// One transport to one server. Thread-safe. Proxy variables are ignored: the verdict is on the server.
class Client {
 public:
  virtual ~Client() = default;

  // The wire form, and a raw request, must belong to this transport. Throws if the form cannot carry the
  // request, which the caller is to rule out.
  Reply send(const Request& request, const SendOptions& options);

  // On gRPC alone. The requests have distinct ids.
  StreamReply stream(std::span<const InferRequest> requests, const SendOptions& options);

 protected:
  virtual Reply exchange(const Request& request, const SendOptions& options) = 0;
  // Returns how the call ended.
  virtual Reply exchange_stream(std::span<const std::string> requests, const SendOptions& options,
                                std::vector<std::string>& messages);
};

std::unique_ptr<Client> make_direct_client(Service& service);

// Neither function connects. A gRPC address is [grpc[s]://]HOST:PORT; with no scheme it has TLS if the
// options mention that.
Result<std::unique_ptr<Client>> make_rest_client(const std::string& url,
                                                 const ConnectionOptions& options = {});
Result<std::unique_ptr<Client>> make_grpc_client(const std::string& address,
                                                 const ConnectionOptions& options = {});

template <typename T>
T encoded_or_throw(Result<T> encoded) {
  if (!encoded.ok()) throw std::runtime_error("cannot encode the request: " + encoded.status().message());
  return *std::move(encoded);
}

inline Reply timed_out(const SendOptions& options, bool began = false) {
  return {Outcome::kTimeout, fmt::format("no complete reply within {:g} s{}",
                                         std::chrono::duration<double>(options.timeout).count(),
                                         began ? ", though one began" : "")};
}

inline bool is_called_off(const SendOptions& options) {
  return interrupted() && !options.survives_interruption;
}

inline Reply called_off() { return {Outcome::kInterrupted, check_not_interrupted().message()}; }

inline Reply too_large(std::size_t limit) {
  return {Outcome::kTooLarge, fmt::format("the reply is larger than {} bytes; see --max-reply-bytes", limit)};
}

}  // namespace oipcheck
