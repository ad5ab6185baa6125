#include "harness/cli/shared_steps.h"

#include <iostream>

#include "backends/memory/cuda_device.h"
#include "backends/memory/simulated_device.h"
#include "backends/memory/stand_in_device.h"
#include "backends/tensor/text.h"
#include "harness/runner/probe_tasks.h"
#include "harness/targets/embedded_target.h"
#include "harness/targets/needs.h"
#include "mocks/behaviours/behaviours.h"

namespace oipcheck::harness {

int fail(int exit_status, std::string_view message) {
  std::cerr << "oipcheck: " << printable(message) << '\n';
  return exit_status;
}

bool print_faults(const fixtures::Diagnostics& diagnostics) {
  std::string text;
  for (const fixtures::Diagnostic& diagnostic : diagnostics) text += diagnostic.text() + '\n';
  if (!diagnostics.empty()) std::cerr << text << count_of(diagnostics.size(), "error") << '\n';
  return !diagnostics.empty();
}

Result<NameMap> parse_name_map(std::string_view flag, std::string_view form,
                               const std::vector<std::string>& pairs) {
  NameMap map;
  for (const std::string& pair : pairs) {
    const std::size_t equals = pair.find('=');
    if (equals == 0 || equals == std::string::npos || equals + 1 == pair.size() || !is_utf8(pair))
      return invalid_argument("{} takes {}, not {}", flag, form, cite(pair));
    const std::string name = pair.substr(0, equals);
    if (!map.emplace(name, pair.substr(equals + 1)).second)
      return invalid_argument("{} maps {} twice", flag, cite(name));
  }
  return map;
}

Selection selection_of(const SelectionOptions& options) {
  Selection selection{
      .filters = options.filters, .shard = options.shard.first, .shard_count = options.shard.second};
  for (const Wire wire : kWires) {
    if (std::ranges::count(options.wires, name_of(wire)) > 0) selection.wires.push_back(wire);
  }
  return selection;
}

Result<mocks::ServiceOptions> service_options(const BehaviourOptions& options) {
  OIP_ASSIGN(mocks::Behaviours behaviours, mocks::choose_behaviours(options.faults, options.quirks));
  return mocks::ServiceOptions{
      std::move(behaviours), options.seed,
      options.profile == "triton" ? mocks::Profile::kTriton : mocks::Profile::kClean};
}

Result<std::unique_ptr<backends::Device>> open_device(std::string_view name) {
  if (name == "sim") return backends::make_simulated_device();
  if (name == "stand-in") return backends::make_stand_in_device();
  auto cuda = backends::make_cuda_device();
  if (cuda.ok() || name == "cuda") return cuda;
  std::cerr << "oipcheck: using the simulated device; " << cuda.status().message() << '\n';
  return backends::make_simulated_device();
}

void check_models_can_run(std::span<const fixtures::Case> cases, bool embedded,
                          fixtures::Diagnostics& diagnostics) {
  for (const fixtures::Case& scenario : cases) {
    if (embedded) diagnostics.insert(scenario.faults_on_the_mock.begin(), scenario.faults_on_the_mock.end());
    for (const backends::ModelSpec* model : libraries_of(scenario, embedded)) {
      if (const Status status = model->file->check_runtime(); !status.ok())
        diagnostics.insert({scenario.file, {}, status.message()});
    }
  }
}

std::vector<InferRequest> valid_requests(std::span<const fixtures::Case> cases) {
  std::vector<InferRequest> requests;
  for (const fixtures::Case& scenario : cases) {
    for (const fixtures::Step& step : scenario.steps) {
      for (const fixtures::Exchange& exchange : step.exchanges) {
        const auto* request = std::get_if<InferRequest>(&exchange.request);
        if (request != nullptr && !request->inputs.empty() && !exchange.expect.error &&
            exchange.expect.any_of.empty())
          requests.push_back(fixtures::first_request_of(exchange));
      }
    }
  }
  return requests;
}

void check_names(std::span<const fixtures::Case> cases, fixtures::Diagnostics& diagnostics) {
  for (const fixtures::Case& scenario : cases) {
    const conformance::Probe* probe = scenario.probe ? find_probe(scenario.probe->name) : nullptr;
    if (scenario.probe && (probe == nullptr || scenario.wires.size() != 1 ||
                           std::ranges::count(probe->wires, scenario.wires.front()) == 0))
      diagnostics.insert({scenario.file, scenario.at,
                          fmt::format("there is no probe {} for these 'wires'", cite(scenario.probe->name))});
    for (const fixtures::Step& step : scenario.steps) {
      for (const fixtures::Exchange& exchange : step.exchanges) {
        if (!exchange.expect.rule.empty() && conformance::find_rule(exchange.expect.rule) == nullptr)
          diagnostics.insert(
              {scenario.file, exchange.expect.at,
               fmt::format("unknown rule {}; see oipcheck list --rules", cite(exchange.expect.rule))});
      }
    }
  }
}

Result<std::unique_ptr<Target>> open_embedded_target(const CheckOptions& options,
                                                     std::chrono::milliseconds timeout) {
  OIP_ASSIGN(mocks::ServiceOptions service, service_options(options.behaviours));
  OIP_ASSIGN(auto device, open_device(options.device));
  return make_embedded_target(std::move(device), timeout, std::move(service));
}

RemoteTerms terms_of(const CheckOptions& options) {
  const bool embedded = !options.server.names_a_server();
  return {.permissions = {embedded || options.allow_reload, embedded || options.allow_shared_memory,
                          embedded || options.allow_crashes},
          .skips_missing_models = options.skip_missing_models};
}

std::vector<conformance::ModelVersion> models_to_await(const ConformOptions& options) {
  std::vector<conformance::ModelVersion> models;
  models.reserve(options.models.size());
  for (const std::string& name : options.models) models.push_back({name, options.model_version});
  return models;
}

std::vector<conformance::ModelVersion> models_to_await(const CheckOptions& options,
                                                       std::span<const fixtures::Case> cases,
                                                       const transport::ModelMap& model_map) {
  if (!options.server.wait_seconds) return {};
  const Selection selection = selection_of(options);
  std::set<conformance::ModelVersion> models;
  for (const fixtures::Case& scenario : cases) {
    const auto is_selected = [&](Wire wire) { return selection.includes(scenario.id_on(wire), wire); };
    // No server has all the models of the built-in fixtures.
    if (scenario.built_in || mock_control_needed(scenario) ||
        std::ranges::none_of(scenario.wires, is_selected))
      continue;
    models.merge(models_needed(scenario, model_map));
    if (scenario.probe) models.insert({scenario.probe->model, scenario.probe->version});
  }
  return {models.begin(), models.end()};
}

}  // namespace oipcheck::harness
