#pragma once

#include "conformance/probes/model_under_test.h"
#include "harness/targets/remote_server.h"
#include "harness/targets/target.h"
#include "transport/wrappers/renaming.h"

namespace oipcheck::harness {

// What the user has said about running cases on another server.
struct RemoteTerms {
  transport::ModelMap model_map;
  conformance::Permissions permissions;
  bool skips_missing_models = false;
};

// Somebody else's server. `samples` lend their requests to find out whether the server takes binary tensors.
// They must outlive the target, and may grow meanwhile.
std::unique_ptr<Target> make_remote_target(std::unique_ptr<RemoteServer> server, RemoteTerms terms,
                                           const std::vector<fixtures::Case>& samples);

// The models that the case needs on another server, under their names there: those that it declares or that
// are built in, and those to which a request must succeed.
std::set<conformance::ModelVersion> models_needed(const fixtures::Case& scenario,
                                                  const transport::ModelMap& model_map);

}  // namespace oipcheck::harness
