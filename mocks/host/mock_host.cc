#include "mocks/host/mock_host.h"

#include "mocks/grpc/grpc_server.h"
#include "mocks/rest/rest_server.h"

namespace oipcheck {

Result<std::unique_ptr<MockHost>> MockHost::start(std::vector<ModelSpec> models, Habits habits,
                                                  Device& device, const ListenOptions& rest,
                                                  const ListenOptions& grpc) {
  std::unique_ptr<MockHost> host(new MockHost(std::move(habits), device));
  host->slot_.replace(std::make_unique<Engine>(
      EngineOptions{.models = std::move(models), .clock = host->clock_, .device = host->device_}));
  OIP_ASSIGN(host->rest_, start_rest_server(host->service_, rest));
  OIP_ASSIGN(host->grpc_, start_grpc_server(host->service_, grpc));
  return host;
}

}  // namespace oipcheck
