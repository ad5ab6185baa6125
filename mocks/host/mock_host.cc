#include "mocks/host/mock_host.h"

#include "mocks/grpc/grpc_server.h"
#include "mocks/rest/rest_server.h"

namespace oipcheck::mocks {

MockHost::MockHost(HostOptions options, backends::Device& device)
    : options_(std::move(options)),
      device_(device),
      manager_(std::move(options_.models), options_.model_control, slot_),
      service_(slot_, std::move(options_.service), &manager_) {
  slot_.replace(
      std::make_unique<Engine>(EngineOptions{.clock = clock_, .device = device_, .limits = options_.limits}));
  notes_ = manager_.start();
}

Status MockHost::listen() {
  OIP_ASSIGN(const auto loaded, slot_.call(&Engine::statistics, "", ""));
  if (loaded.empty() && options_.model_control != ModelControl::kExplicit)
    return invalid_argument("no model can be served");
  options_.rest.unknown_encoding_status = unknown_encoding_status(service_.profile);
  OIP_ASSIGN(rest_, start_rest_server(replay_, options_.rest));
  OIP_ASSIGN(grpc_, start_grpc_server(replay_, options_.grpc));
  return {};
}

}  // namespace oipcheck::mocks
