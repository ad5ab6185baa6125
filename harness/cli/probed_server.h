#pragma once

#include "backends/memory/simulated_device.h"
#include "conformance/probes/subject.h"
#include "harness/cli/server_access.h"
#include "harness/targets/remote_peer.h"
#include "mocks/host/mock_host.h"

namespace oipcheck {

// The server that the flags name, or else a mock that lives as long as this.
class ProbedServer {
 public:
  // `awaited` are the models that --wait-ready is about.
  static Result<std::unique_ptr<ProbedServer>> open(const CheckOptions& options, ServerAccess access,
                                                    std::vector<ModelSpec> models,
                                                    std::span<const ModelVersion> awaited);

  RemotePeer& peer() { return *peer_; }

 private:
  std::unique_ptr<Device> device_ = make_simulated_device();
  std::optional<MockHost> mock_;
  std::optional<RemotePeer> peer_;
};

}  // namespace oipcheck
