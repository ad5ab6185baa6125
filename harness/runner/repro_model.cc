#include "harness/runner/repro_model.h"

#include "backends/memory/simulated_device.h"
#include "backends/models/model_config.h"
#include "backends/models/stub.h"
#include "backends/runtimes/builtin_models.h"
#include "harness/runner/run_case.h"
#include "harness/targets/embedded_target.h"
#include "oip_model_config.pb.h"

namespace oipcheck::harness {
namespace {

template <typename Messages>
void declare(const std::vector<TensorMetadata>& tensors, bool batched, Messages& messages) {
  for (const TensorMetadata& tensor : tensors) {
    auto& message = *messages.Add();
    message.set_name(tensor.name);
    message.set_data_type(static_cast<inference::DataType>(backends::config_number_of(tensor.datatype)));
    message.mutable_dims()->Add(tensor.shape.begin() + (batched && !tensor.shape.empty() ? 1 : 0),
                                tensor.shape.end());
  }
}

std::optional<backends::ModelSpec> model_like(const conformance::ModelUnderTest& tested, const char* backend,
                                              bool declared) {
  inference::ModelConfig config;
  config.set_name(tested.name);
  config.set_backend(backend);
  if (declared) {
    const conformance::ConfigFacts facts = tested.config.value_or(conformance::ConfigFacts());
    config.set_max_batch_size(static_cast<int>(facts.max_rows));
    if (facts.stateful) config.mutable_sequence_batching();
    if (facts.decoupled) config.mutable_model_transaction_policy()->set_decoupled(true);
    declare(tested.metadata.inputs, facts.batched, *config.mutable_input());
    declare(tested.metadata.outputs, facts.batched, *config.mutable_output());
  }
  backends::CheckedConfig checked = backends::check_model_config(config);
  return checked.faults.empty() ? std::optional(std::move(checked.spec)) : std::nullopt;
}

// In turn, each request gets what it expects.
std::vector<backends::Stub> stubs_for(const std::string& model, const fixtures::Case& scenario) {
  std::vector<backends::Stub> stubs;
  for (const fixtures::Step& step : scenario.steps) {
    for (const fixtures::Exchange& exchange : step.exchanges) {
      const fixtures::ExpectedReply& expected =
          exchange.expect.any_of.empty() ? exchange.expect : exchange.expect.any_of.front();
      Result<InferResponse> response = invalid_argument("refused");
      if (!expected.error) response = InferResponse();
      for (const fixtures::ExpectedTensor& output :
           expected.outputs.value_or(std::vector<fixtures::ExpectedTensor>()))
        response->outputs.push_back(output.tensor);
      if (response.ok() && response->outputs.empty()) response->outputs = {{"y", DataType::kInt8, {0}}};
      stubs.push_back({.model = model, .responses = {std::move(response)}});
    }
  }
  for (std::size_t i = 1; i < stubs.size(); ++i)
    stubs[i - 1].next_state = stubs[i].state = fmt::format("turn {}", i + 1);
  if (stubs.size() > 1) stubs.front().state = backends::kFirstStubState;
  return stubs;
}

bool passes(const fixtures::Case& scenario, Target& mock) {
  CaseResult result;
  return run_case(scenario, scenario.wires.front(), mock, {.strict = true}, result).ok() &&
         result.findings.empty();
}

}  // namespace

void add_repro_model(const conformance::ModelUnderTest& tested, fixtures::Case& scenario) {
  std::vector<std::optional<backends::ModelSpec>> candidates;
  if (const backends::ModelSpec* ours = find_named(backends::builtin_models(), tested.name);
      ours != nullptr && ours->inputs.size() == tested.metadata.inputs.size())
    candidates.emplace_back(*ours);
  for (const char* backend : {"echo", "identity"}) {
    if (tested.echo) candidates.push_back(model_like(tested, backend, !tested.takes_any_tensors()));
  }
  candidates.push_back(model_like(tested, "signature", true));
  std::erase_if(candidates, [](const auto& candidate) { return !candidate; });
  const auto mock = make_embedded_target(backends::make_simulated_device(), std::chrono::seconds(10));
  for (const std::optional<backends::ModelSpec>& candidate : candidates) {
    scenario.models = {*candidate};
    if (scenario.probe || passes(scenario, *mock)) return;
  }
  const std::optional<backends::ModelSpec> stubbed = model_like(tested, "stub", false);
  if (!stubbed) return;
  scenario.models = {*stubbed};
  scenario.models.front().stubs =
      std::make_shared<const backends::StubTable>(stubs_for(tested.name, scenario));
}

}  // namespace oipcheck::harness
