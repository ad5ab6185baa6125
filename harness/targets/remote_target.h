#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "harness/targets/renaming.h"
#include "harness/targets/target.h"

namespace oipcheck {

struct RemoteOptions {
  std::optional<std::string> rest_url;
  std::optional<std::string> grpc_address;
  ModelMap model_map;
  std::chrono::milliseconds timeout{0};
};

// Somebody else's server. Fails only for an address that is malformed. `samples` lend their requests to
// find out whether the server takes binary tensors, and must outlive the target.
Result<std::unique_ptr<Target>> make_remote_target(const RemoteOptions& options,
                                                   std::span<const Case> samples);

}  // namespace oipcheck
