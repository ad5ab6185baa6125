#include "harness/targets/remote_server.h"

namespace oipcheck::harness {

Result<std::unique_ptr<RemoteServer>> RemoteServer::make(const RemoteOptions& options) {
  auto server = std::make_unique<RemoteServer>();
  if (options.rest_url) {
    OIP_ASSIGN(auto client, transport::make_rest_client(*options.rest_url, options.connection));
    server->transports_.try_emplace(Transport::kRest, Wire::kRestJson, std::move(client), options.timeout);
  }
  if (options.grpc_address) {
    OIP_ASSIGN(auto client, transport::make_grpc_client(*options.grpc_address, options.connection));
    server->transports_.try_emplace(Transport::kGrpc, Wire::kGrpcTyped, std::move(client), options.timeout);
  }
  return server;
}

Status RemoteServer::wait_until_ready(std::span<const conformance::ModelVersion> models,
                                      std::chrono::milliseconds limit) {
  const auto deadline = std::chrono::steady_clock::now() + limit;
  for (auto& [transport, endpoint] : transports_) OIP_TRY(endpoint.wait_until_ready(models, deadline));
  return {};
}

Status RemoteServer::check_alive() {
  for (const Wire wire : transport::kEveryForm) {
    if (offers(wire)) OIP_TRY(check_alive(wire));
  }
  return {};
}

bool RemoteServer::offers(Wire wire) const {
  return reaches(wire) && (wires_.empty() || std::ranges::count(wires_, wire) > 0);
}

}  // namespace oipcheck::harness
