#pragma once

// A client is the endpoint of one transport to one server. This base class reads the replies, and a subclass
// only moves their bytes. Proxy variables are ignored, since the verdict is on the server. Destroying a
// client waits for its raw calls to end.

#include <chrono>
#include <memory>
#include <string>

#include "transport/clients/connection_options.h"
#include "transport/endpoint/endpoint.h"
#include "transport/endpoint/interruption.h"

namespace oipcheck::transport {

class Client : public Endpoint {
 public:
  explicit Client(Transport transport) : transport_(transport) {}

  bool offers(Wire wire) const final { return transport_of(wire) == transport_; }
  Reply send(const Request& request, const SendOptions& options) final;
  Reply stream(std::span<const InferRequest> requests, const SendOptions& options,
               const OnMessage& on_message) final;
  // Only gRPC has streams, so this throws unless it is overridden.
  std::shared_ptr<RequestStream> start_stream(RawCall call, OnAnswer on_answer) override;

 protected:
  using OnBytes = std::function<void(std::string message)>;

  virtual Reply exchange(const Request& request, const SendOptions& options) = 0;
  // Only gRPC has streams. Returns how the call ended.
  virtual Reply exchange_stream(std::span<const std::string> requests, const SendOptions& options,
                                const OnBytes& on_bytes);

 private:
  Transport transport_;
};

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

inline Reply too_large(std::size_t limit) {
  return {Outcome::kTooLarge, fmt::format("the reply is larger than {} bytes; see --max-reply-bytes", limit)};
}

}  // namespace oipcheck::transport
