#pragma once

#include "conformance/probes/survey.h"
#include "harness/runner/runner.h"
#include "harness/targets/remote_peer.h"

namespace oipcheck {

// Every probe, for each model and on each of its forms. The survey and the peer must outlive the tasks.
std::vector<Task> probe_tasks(const Survey& survey, RemotePeer& peer, bool strict);

}  // namespace oipcheck
