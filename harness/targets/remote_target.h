#pragma once

#include <memory>
#include <span>

#include "harness/targets/remote_endpoint.h"
#include "harness/targets/renaming.h"
#include "harness/targets/target.h"

namespace oipcheck {

// Somebody else's server. `samples` lend their requests to find out whether the server takes binary tensors,
// and must outlive the target.
std::unique_ptr<Target> make_remote_target(Endpoints endpoints, ModelMap model_map,
                                           std::span<const Case> samples);

}  // namespace oipcheck
