#pragma once

#include "conformance/probes/subject.h"
#include "harness/targets/remote_server.h"
#include "harness/targets/target.h"
#include "transport/wrappers/renaming.h"

namespace oipcheck {

// What the user has said about running cases on another server.
struct RemoteTerms {
  ModelMap model_map;
  Permissions may;
  bool skips_missing_models = false;
};

// Somebody else's server. `samples` lend their requests to find out whether the server takes binary tensors.
// They must outlive the target, and may grow meanwhile.
std::unique_ptr<Target> make_remote_target(std::unique_ptr<RemoteServer> server, RemoteTerms terms,
                                           const std::vector<Case>& samples);

// The models that the case needs on another server, under their names there: those that it declares or that
// are built in, and those to which a request must succeed.
std::set<ModelVersion> models_needed(const Case& scenario, const ModelMap& model_map);

}  // namespace oipcheck
