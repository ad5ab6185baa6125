#include "harness/runner/oracles.h"

#include <future>

#include "backends/memory/simulated_device.h"
#include "backends/runtimes/model_files.h"
#include "conformance/checks/compare_tensors.h"
#include "mocks/engine/engine.h"

namespace oipcheck::harness {
namespace {

Result<InferResponse> ask(mocks::Engine& engine, const std::string& oracle, InferRequest request) {
  request.model = oracle;
  request.version.clear();
  const auto answer = std::make_shared<std::promise<Result<InferResponse>>>();
  engine.infer(std::move(request),
               [answer](Result<InferResponse> response) { answer->set_value(std::move(response)); });
  return answer->get_future().get();
}

std::map<std::string, std::string> stateful_oracles_by_model(const fixtures::Case& scenario) {
  std::map<std::string, std::string> oracles;
  for (const fixtures::Step& step : scenario.steps) {
    for (const fixtures::Exchange& exchange : step.exchanges) {
      if (exchange.oracle && find_named(scenario.oracles, exchange.oracle->name)->sequence)
        oracles[exchange.model()] = exchange.oracle->name;
    }
  }
  return oracles;
}

Status fill_in(mocks::Engine& engine, const std::string& file, const fixtures::Oracle& oracle,
               fixtures::Exchange& exchange) {
  Result<InferResponse> response = ask(engine, oracle.name, std::get<InferRequest>(exchange.request));
  OIP_TRY(response.status().within(
      fmt::format("the oracle at {} has no answer", fixtures::format_place(file, oracle.at))));
  std::vector<fixtures::ExpectedTensor>& outputs = exchange.expect.outputs.emplace();
  for (Tensor& output : response->outputs) {
    const bool relaxed = is_float(output.datatype);
    outputs.push_back({oracle.at, std::move(output), relaxed ? oracle.tolerance : std::nullopt});
  }
  return {};
}

}  // namespace

Result<fixtures::Case> consult_oracles(fixtures::Case scenario) {
  const std::map<std::string, std::string> stateful = stateful_oracles_by_model(scenario);
  // The requests come one by one, so none may wait for others.
  for (backends::ModelSpec& oracle : scenario.oracles) {
    if (oracle.batching) oracle.batching->max_delay = {};
    if (oracle.sequence) oracle.sequence->slots = mocks::EngineLimits().live_sequences;
  }
  mocks::SimulatedClock clock;
  const auto device = backends::make_simulated_device();
  mocks::Engine engine({scenario.oracles, clock, *device});
  for (fixtures::Step& step : scenario.steps) {
    clock.advance(step.advance.value_or(backends::Duration(0)));
    for (fixtures::Exchange& exchange : step.exchanges) {
      const auto* request = std::get_if<InferRequest>(&exchange.request);
      if (exchange.oracle) {
        OIP_TRY(fill_in(engine, scenario.file, *exchange.oracle, exchange));
        if (backends::backend_for(exchange.oracle->name) == backends::kOnnxBackend)
          conformance::allow_columns(exchange.expect);
      } else if (request != nullptr && stateful.contains(request->model) && !exchange.expect.error) {
        static_cast<void>(ask(engine, stateful.at(request->model), *request));
      }
    }
  }
  return scenario;
}

}  // namespace oipcheck::harness
