#include "harness/runner/stand_in.h"

#include "backends/memory/simulated_device.h"
#include "backends/models/model_config.h"
#include "backends/models/stub.h"
#include "backends/runtimes/builtin_models.h"
#include "harness/runner/run_case.h"
#include "harness/targets/embedded_target.h"
#include "oip_model_config.pb.h"

namespace oipcheck {
namespace {

template <typename Messages>
void declare(const std::vector<TensorMetadata>& tensors, bool batched, Messages& messages) {
  for (const TensorMetadata& tensor : tensors) {
    auto& message = *messages.Add();
    message.set_name(tensor.name);
    message.set_data_type(static_cast<inference::DataType>(config_number_of(tensor.datatype)));
    message.mutable_dims()->Add(tensor.shape.begin() + (batched && !tensor.shape.empty() ? 1 : 0),
                                tensor.shape.end());
  }
}

std::optional<ModelSpec> model_like(const Subject& subject, const char* backend, bool declared) {
  inference::ModelConfig config;
  config.set_name(subject.name);
  config.set_backend(backend);
  if (declared) {
    const ConfigFacts facts = subject.config.value_or(ConfigFacts());
    config.set_max_batch_size(static_cast<int>(facts.max_rows));
    if (facts.stateful) config.mutable_sequence_batching();
    if (facts.decoupled) config.mutable_model_transaction_policy()->set_decoupled(true);
    declare(subject.metadata.inputs, facts.batched, *config.mutable_input());
    declare(subject.metadata.outputs, facts.batched, *config.mutable_output());
  }
  CheckedConfig checked = check_model_config(config);
  return checked.faults.empty() ? std::optional(std::move(checked.spec)) : std::nullopt;
}

// In turn, each request gets what it expects.
std::vector<Stub> stubs_for(const std::string& model, const Case& scenario) {
  std::vector<Stub> stubs;
  for (const Step& step : scenario.steps) {
    for (const Exchange& exchange : step.exchanges) {
      const ExpectedReply& expected =
          exchange.expect.any_of.empty() ? exchange.expect : exchange.expect.any_of.front();
      Result<InferResponse> response = invalid_argument("refused");
      if (!expected.error) response = InferResponse();
      for (const ExpectedTensor& output : expected.outputs.value_or(std::vector<ExpectedTensor>()))
        response->outputs.push_back(output.tensor);
      if (response.ok() && response->outputs.empty()) response->outputs = {{"y", DataType::kInt8, {0}}};
      stubs.push_back({.model = model, .responses = {std::move(response)}});
    }
  }
  for (std::size_t i = 1; i < stubs.size(); ++i)
    stubs[i - 1].next_state = stubs[i].state = fmt::format("turn {}", i + 1);
  if (stubs.size() > 1) stubs.front().state = kFirstStubState;
  return stubs;
}

bool passes(const Case& scenario, Target& mock) {
  CaseResult result;
  return run_case(scenario, scenario.wires.front(), mock, {.strict = true}, result).ok() &&
         result.findings.empty();
}

}  // namespace

void add_stand_in(const Subject& subject, Case& scenario) {
  std::vector<std::optional<ModelSpec>> candidates;
  if (const ModelSpec* ours = find_named(builtin_models(), subject.name);
      ours != nullptr && ours->inputs.size() == subject.metadata.inputs.size())
    candidates.emplace_back(*ours);
  for (const char* backend : {"echo", "identity"}) {
    if (subject.echo) candidates.push_back(model_like(subject, backend, !subject.takes_any_tensors()));
  }
  candidates.push_back(model_like(subject, "signature", true));
  std::erase_if(candidates, [](const auto& candidate) { return !candidate; });
  const auto mock = make_embedded_target(make_simulated_device(), std::chrono::seconds(10));
  for (const std::optional<ModelSpec>& candidate : candidates) {
    scenario.models = {*candidate};
    if (scenario.probe || passes(scenario, *mock)) return;
  }
  const std::optional<ModelSpec> stubbed = model_like(subject, "stub", false);
  if (!stubbed) return;
  scenario.models = {*stubbed};
  scenario.models.front().stubs = std::make_shared<const StubTable>(stubs_for(subject.name, scenario));
}

}  // namespace oipcheck
