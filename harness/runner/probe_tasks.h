#pragma once

#include "conformance/probes/probes.h"
#include "conformance/probes/survey.h"
#include "harness/runner/runner.h"
#include "harness/targets/remote_server.h"
#include "harness/targets/remote_target.h"

namespace oipcheck::harness {

// Every probe, for each model and on each of its forms. The survey and the server must outlive the tasks.
std::vector<Task> probe_tasks(const conformance::Survey& survey, RemoteServer& server, RunSettings settings);

// Null unless it is "rule/probe".
const conformance::Probe* find_probe(std::string_view name);

// Runs a case's probe in place of its steps.
Status run_probe_case(const fixtures::Case& scenario, Wire wire, RemoteServer& server,
                      const RemoteTerms& terms, RunSettings settings, CaseResult& result);

}  // namespace oipcheck::harness
