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
  if (tested.is_decoupled()) config.mutable_model_transaction_policy()->set_decoupled(true);
  if (declared) {
    const conformance::ConfigFacts facts = tested.config.value_or(conformance::ConfigFacts());
    config.set_max_batch_size(static_cast<int>(facts.max_rows));
    if (facts.stateful) config.mutable_sequence_batching();
    declare(tested.metadata.inputs, facts.batched, *config.mutable_input());
    declare(tested.metadata.outputs, facts.batched, *config.mutable_output());
  }
  backends::CheckedConfig checked = backends::check_model_config(config);
  if (!checked.faults.empty()) return std::nullopt;
  return std::move(checked.spec);
}

Result<InferResponse> response_meeting(const fixtures::ExpectedReply& expected) {
  if (!expected.any_of.empty()) return response_meeting(expected.any_of.front());
  if (expected.error) return invalid_argument("refused");
  InferResponse response;
  if (expected.outputs) {
    for (const fixtures::ExpectedTensor& output : *expected.outputs)
      response.outputs.push_back(output.tensor);
  }
  if (response.outputs.empty()) response.outputs = {{"y", DataType::kInt8, {0}}};
  return response;
}

backends::Stub stub_for(const std::string& model, const fixtures::Exchange& exchange) {
  if (!exchange.responses) return {.model = model, .responses = {response_meeting(exchange.expect)}};
  backends::Stub stub{.model = model, .streams = true};
  for (const fixtures::ExpectedReply& response : *exchange.responses)
    stub.responses.push_back(response_meeting(response));
  return stub;
}

// In turn, each request gets what it expects.
std::vector<backends::Stub> stubs_for(const std::string& model, const fixtures::Case& scenario) {
  std::vector<backends::Stub> stubs;
  for (const fixtures::Step& step : scenario.steps) {
    for (const fixtures::Exchange& exchange : step.exchanges) stubs.push_back(stub_for(model, exchange));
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
