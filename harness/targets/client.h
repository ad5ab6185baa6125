#pragma once

#include <chrono>
#include <memory>
#include <string>

#include "harness/targets/reply.h"

namespace oipcheck {

class EngineSlot;

struct SendOptions {
  Wire wire = Wire::kDirect;
  JsonLayout json_layout = JsonLayout::kFlat;
  std::chrono::milliseconds timeout{0};  // For the whole exchange.
};

// One transport to one server. Thread-safe. Proxy variables are ignored: the verdict is on the server.
class Client {
 public:
  virtual ~Client() = default;

  // The wire form, and a raw request, must belong to this transport. Throws if the form cannot carry the
  // request, which the caller is to rule out.
  virtual Reply send(const Request& request, const SendOptions& options) = 0;
};

std::unique_ptr<Client> make_direct_client(const EngineSlot& engine);

// `url` is [http[s]://]HOST[:PORT][/BASE]. Neither function connects.
Result<std::unique_ptr<Client>> make_rest_client(const std::string& url);
Result<std::unique_ptr<Client>> make_grpc_client(const std::string& host_and_port);

template <typename T>
T encoded_or_throw(Result<T> encoded) {
  if (!encoded.ok()) throw std::runtime_error("cannot encode the request: " + encoded.status().message());
  return *std::move(encoded);
}

inline Reply timed_out(const SendOptions& options) {
  return {Outcome::kTimeout, fmt::format("no complete reply within {:g} s",
                                         std::chrono::duration<double>(options.timeout).count())};
}

}  // namespace oipcheck
