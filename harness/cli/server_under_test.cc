#include "harness/cli/server_under_test.h"

#include <iostream>

#include "harness/cli/shared_steps.h"

namespace oipcheck::harness {

Result<ServerUnderTest> open_server_under_test(const CheckOptions& options, ServerAccess access,
                                               mocks::ModelSources models,
                                               std::span<const conformance::ModelVersion> awaited) {
  ServerUnderTest tested;
  if (!options.server.names_a_server()) {
    OIP_ASSIGN(mocks::ServiceOptions service, service_options(options.behaviours));
    service.shared_memory = {true, tested.device.get()};
    tested.mock = std::make_unique<mocks::MockHost>(
        mocks::HostOptions{.models = std::move(models), .service = std::move(service)}, *tested.device);
    for (const std::string& note : tested.mock->notes()) std::cerr << "oipcheck: " << printable(note) << '\n';
    OIP_TRY(tested.mock->listen());
    access.remote.rest_url = tested.mock->rest_url();
    access.remote.grpc_address = tested.mock->grpc_address();
  }
  OIP_ASSIGN(tested.server, connect(access, awaited));
  tested.server->restrict_to(selection_of(options).wires);
  return tested;
}

}  // namespace oipcheck::harness
