#pragma once

// The server that the probes of `conform` are sent to.

#include "backends/memory/simulated_device.h"
#include "conformance/probes/model_under_test.h"
#include "harness/cli/server_access.h"
#include "harness/targets/remote_server.h"
#include "mocks/host/mock_host.h"

namespace oipcheck::harness {

// This is the server that the flags name, or else a mock on the system's clock
// that lives as long as this.
struct ServerUnderTest {
  std::unique_ptr<backends::Device> device = backends::make_simulated_device();
  std::unique_ptr<mocks::MockHost> mock;
  std::unique_ptr<RemoteServer> server;
};

// A mock serves `models`. `awaited` are those that --wait-ready is about.
Result<ServerUnderTest> open_server_under_test(const CheckOptions& options, ServerAccess access,
                                               mocks::ModelSources models,
                                               std::span<const conformance::ModelVersion> awaited);

}  // namespace oipcheck::harness
