#pragma once

#include <memory>
#include <string_view>

#include "backends/memory/device.h"
#include "conformance/probes/model_under_test.h"
#include "harness/cli/commands.h"
#include "harness/runner/runner.h"
#include "harness/targets/remote_target.h"
#include "mocks/service/service.h"

// What several commands do alike.
namespace oipcheck::harness {

// Prints the message to standard error, and returns `exit_status`.
int fail(int exit_status, std::string_view message);

// Prints the faults to standard error; true if there were any.
bool print_faults(const fixtures::Diagnostics& diagnostics);

// A fault for each backend library that is absent, or has not been allowed.
void check_libraries(std::span<const fixtures::Case> cases, bool embedded,
                     fixtures::Diagnostics& diagnostics);

// Those that are to succeed.
std::vector<InferRequest> valid_requests(std::span<const fixtures::Case> cases);

// A fault for each rule or probe that does not exist.
void check_names(std::span<const fixtures::Case> cases, fixtures::Diagnostics& diagnostics);

// Each model gets the sample's first request that names it, and a lone model the first of all. With no
// --model there are none, and the mock's own are meant.
Result<std::vector<conformance::ModelChoice>> choose_models(const ConformOptions& options,
                                                            std::span<const fixtures::Case> sample);
std::vector<std::string> model_flags(const ConformOptions& options);

Result<std::unique_ptr<Target>> open_embedded_target(const CheckOptions& options,
                                                     std::chrono::milliseconds timeout);

Selection selection_of(const SelectionOptions& options);

Result<mocks::ServiceOptions> service_options(const BehaviourOptions& options);

// "sim", "cuda", or "auto" for CUDA where there is a GPU.
Result<std::unique_ptr<backends::Device>> open_device(std::string_view name);

// The embedded mock allows everything.
RemoteTerms terms_of(const CheckOptions& options);

// The models that --wait-ready is about: those of --model, or those that the selected cases need.
std::vector<conformance::ModelVersion> models_to_await(const ConformOptions& options);
std::vector<conformance::ModelVersion> models_to_await(const CheckOptions& options,
                                                       std::span<const fixtures::Case> cases,
                                                       const transport::ModelMap& model_map);

}  // namespace oipcheck::harness
