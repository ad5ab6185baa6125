#include "harness/cli/probed_server.h"

#include "harness/cli/shared_steps.h"

namespace oipcheck {

Result<std::unique_ptr<ProbedServer>> ProbedServer::open(const CheckOptions& options, ServerAccess access,
                                                         std::vector<ModelSpec> models,
                                                         std::span<const ModelVersion> awaited) {
  auto server = std::make_unique<ProbedServer>();
  if (!options.server.names_a_server()) {
    OIP_ASSIGN(ServiceOptions service, service_options(options.habits));
    service.shared_memory.system = true;
    MockHost& mock = server->mock_.emplace(
        HostOptions{.models = {.declared = std::move(models)}, .service = std::move(service)},
        *server->device_);
    OIP_TRY(mock.listen());
    access.remote.rest_url = mock.rest_url();
    access.remote.grpc_address = mock.grpc_address();
  }
  OIP_ASSIGN(Endpoints endpoints, connect(access, awaited));
  server->peer_.emplace(std::move(endpoints), selection_of(options).wires);
  return server;
}

}  // namespace oipcheck
