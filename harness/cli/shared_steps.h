#pragma once

// The steps that several commands take alike, from their options to a target and back to an exit status.

#include <memory>
#include <string_view>

#include "backends/memory/device.h"
#include "conformance/probes/model_under_test.h"
#include "harness/cli/commands.h"
#include "harness/runner/migration.h"
#include "harness/runner/runner.h"
#include "harness/targets/remote_target.h"
#include "mocks/service/service.h"

namespace oipcheck::harness {

// Prints the message to standard error, and returns `exit_status`.
int fail(int exit_status, std::string_view message);

// Prints the errors to standard error, and returns whether there were any.
bool print_faults(const fixtures::Diagnostics& diagnostics);

// Adds an error for each backend library that is absent, or has not been allowed.
void check_models_can_run(std::span<const fixtures::Case> cases, bool embedded,
                          fixtures::Diagnostics& diagnostics);

// Returns the inference requests that have inputs and are to succeed.
std::vector<InferRequest> valid_requests(std::span<const fixtures::Case> cases);

// Adds an error for each rule or probe that does not exist.
void check_names(std::span<const fixtures::Case> cases, fixtures::Diagnostics& diagnostics);

Result<std::unique_ptr<Target>> open_embedded_target(const CheckOptions& options,
                                                     std::chrono::milliseconds timeout);

// `form` shows the user what the flag takes, as in "OLD=NEW".
Result<NameMap> parse_name_map(std::string_view flag, std::string_view form,
                               const std::vector<std::string>& pairs);

Selection selection_of(const SelectionOptions& options);

Result<mocks::ServiceOptions> service_options(const BehaviourOptions& options);

// The name is "sim", "cuda", or "auto" for CUDA where there is a GPU.
Result<std::unique_ptr<backends::Device>> open_device(std::string_view name);

// The embedded mock allows everything.
RemoteTerms terms_of(const CheckOptions& options);

// Returns the models that --wait-ready is about. They are those of --model, or those that the selected cases
// need.
std::vector<conformance::ModelVersion> models_to_await(const ConformOptions& options);
std::vector<conformance::ModelVersion> models_to_await(const CheckOptions& options,
                                                       std::span<const fixtures::Case> cases,
                                                       const transport::ModelMap& model_map);

}  // namespace oipcheck::harness
