#pragma once

// Which models `conform`, `explore` and `diff` send requests to, and with which sample.

#include "conformance/probes/model_under_test.h"
#include "harness/cli/commands.h"

namespace oipcheck::harness {

// Returns the models that --model names. Each gets the sample's first request that names it, and a lone model
// gets the first of all. There are none with --all-models, or if the mock's usual ones are meant.
Result<std::vector<conformance::ModelChoice>> choose_models(const ConformOptions& options,
                                                            std::span<const fixtures::Case> sample);

// Returns the models for --all-models. They are the server's ready ones or, with no address, `built_in`.
Result<std::vector<conformance::ModelChoice>> choose_all_models(
    const ConformOptions& options, std::span<const fixtures::Case> sample, transport::Endpoint& server,
    std::span<const backends::ModelSpec> built_in);

// Returns the names of the ready models in the repository index, each once and in order. The error is an
// invalid argument if the server has no index.
Result<std::set<std::string>> ready_models(transport::Endpoint& server);

// Returns the flags that choose the same models again.
std::vector<std::string> model_flags(const ConformOptions& options);

}  // namespace oipcheck::harness
