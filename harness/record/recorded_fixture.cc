#include "harness/record/recorded_fixture.h"

#include "backends/codecs/generate_codec.h"
#include "backends/tensor/extensions.h"
#include "conformance/checks/compare_tensors.h"

namespace oipcheck::harness {
namespace {

using fixtures::NodeRef;
using fixtures::yaml_list;
using fixtures::yaml_map;
using fixtures::yaml_text;
using fixtures::yaml_word;

bool is_refused(const Inference& inference) {
  return !inference.responses.empty() && !inference.responses.back().ok();
}

bool asks_for_classes(const InferRequest& request) {
  return std::ranges::any_of(request.outputs,
                             [](const RequestedOutput& any) { return any.parameters.contains(kClassCount); });
}

fixtures::ExpectedReply expecting_again(const InferResponse& response, const RecordedStep& step) {
  fixtures::ExpectedReply expected = fixtures::expecting(response.outputs);
  for (fixtures::ExpectedTensor& output : *expected.outputs) {
    if (step.varying_outputs.contains(output.tensor.name)) {
      output.any_contents = true;
    } else if (step.noisy_outputs.contains(output.tensor.name)) {
      output.tolerance =
          conformance::expecting_within_batch_tolerance({&output.tensor, 1}).outputs->front().tolerance;
    }
  }
  return expected;
}

fixtures::Step step_for(const RecordedStep& step) {
  const Inference& inference = step.inference;
  fixtures::Exchange exchange{inference.request};
  if (inference.generate) exchange.request = *inference.generate;
  if (is_refused(inference)) {
    exchange.expect.error.emplace();
  } else if (const auto text = streamed_text_of(inference)) {
    exchange.of_the_stream.text = {.output = text->first};
    if (step.varying_outputs.empty()) exchange.of_the_stream.text->whole = text->second;
  } else if (inference.responses.size() == 1) {
    exchange.expect = expecting_again(*inference.responses.front(), step);
  } else {
    exchange.responses.emplace();
    for (const Result<InferResponse>& response : inference.responses)
      exchange.responses->push_back(expecting_again(*response, step));
  }
  return {.exchanges = {std::move(exchange)}, .streamed = inference.streamed};
}

// The case ends before a step that cannot be told what to expect.
fixtures::Case case_for(const RecordedCase& recorded) {
  fixtures::Case scenario;
  for (const RecordedStep& step : recorded) {
    if (step.varies_wholly) break;
    scenario.steps.push_back(step_for(step));
  }
  // The form may be the very reason for a refusal.
  if (is_refused(recorded.front().inference)) scenario.wires = {recorded.front().inference.wire};
  return scenario;
}

// These say how a request is scheduled, or a response delivered, and not what it holds.
Parameters without_the_servers_own(Parameters parameters) {
  for (const std::string_view name : {kSequenceId, kSequenceStart, kSequenceEnd, std::string_view(kPriority),
                                      std::string_view(kQueueTimeout), std::string_view(kFinalResponse)})
    parameters.erase(std::string(name));
  return parameters;
}

backends::Stub stub_for(const Inference& inference, bool streams) {
  const InferRequest& request = inference.request;
  backends::Stub stub{.model = request.model,
                      .parameters = without_the_servers_own(request.parameters),
                      .streams = streams,
                      .responses = inference.responses};
  for (const Tensor& input : request.inputs)
    stub.inputs.push_back({input.name, input.datatype, input.shape, input.bytes});
  for (const RequestedOutput& output : request.outputs) stub.outputs.push_back(output.name);
  for (Result<InferResponse>& response : stub.responses) {
    if (response.ok()) response->parameters = without_the_servers_own(response->parameters);
  }
  return stub;
}

// What all the cases of a model show of it.
struct Habits {
  std::string version;  // The mock serves one, and this is the first that a request has named.
  bool streams = false;
};

Habits habits_of(const RecordedModel& model) {
  Habits habits;
  for (const RecordedCase& steps : model.cases) {
    for (const RecordedStep& step : steps) {
      if (habits.version.empty() && !is_refused(step.inference))
        habits.version = step.inference.request.version;
      if (step.inference.responses.size() != 1) habits.streams = true;
    }
  }
  return habits;
}

// The mock makes classes of a model's scores, which the proxy has not seen.
bool can_be_stubbed(const Inference& inference, const Habits& habits) {
  const auto is_empty = [](const Result<InferResponse>& any) { return any.ok() && any->outputs.empty(); };
  // The mock takes no tensors on the routes of generate.
  if (inference.generate && has_tensors(inference.generate->body)) return false;
  const std::string& version = inference.request.version;
  return (version.empty() || version == habits.version) && !asks_for_classes(inference.request) &&
         std::ranges::none_of(inference.responses, is_empty);
}

std::vector<backends::Stub> stubs_for(const RecordedModel& model, const Habits& habits) {
  std::vector<backends::Stub> stubs;
  // Sequences that start alike share their first stubs. A step has a stub for each state that it leaves.
  std::map<std::pair<std::string, std::string>, std::string> next_states;
  for (std::size_t number = 1; const RecordedCase& steps : model.cases) {
    std::string state(backends::kFirstStubState);
    for (const RecordedStep& step : steps) {
      if (!can_be_stubbed(step.inference, habits)) break;
      backends::Stub stub = stub_for(step.inference, habits.streams);
      stub.name = fmt::format("case {}", number);
      if (!has_flag(steps.front().inference.request.parameters, kSequenceStart)) {
        stubs.push_back(std::move(stub));
        continue;
      }
      // One sequence may end with the very step from which another goes on.
      Inference bare{.request = step.inference.request};
      bare.request.parameters = stub.parameters;
      const auto [next, is_new] = next_states.try_emplace(
          {state, history_after("", bare)}, fmt::format("after step {}", next_states.size() + 1));
      stub.per_sequence = true;
      stub.state = std::exchange(state, next->second);
      stub.next_state = state;
      if (is_new) stubs.push_back(std::move(stub));
    }
    ++number;
  }
  // A stub matches a request that has more than it asks for, so the more demanding ones go first.
  std::ranges::stable_sort(stubs, std::greater(), [](const backends::Stub& stub) {
    return std::tuple(stub.per_sequence, stub.inputs.size(), stub.parameters.size(), !stub.outputs.empty());
  });
  return stubs;
}

bool fits(const std::vector<TensorMetadata>& declared, const std::string& name, DataType datatype,
          const Shape& shape) {
  const TensorMetadata* tensor = find_named(declared, name);
  return tensor != nullptr && tensor->datatype == datatype && matches(tensor->shape, shape);
}

bool has_the_inputs(const ModelMetadata& metadata, const backends::Stub& stub) {
  return stub.inputs.size() == metadata.inputs.size() &&
         std::ranges::all_of(stub.inputs, [&](const auto& input) {
           return fits(metadata.inputs, input.name, *input.datatype, *input.shape);
         });
}

// The mock holds requests to what a model declares, and not every server does.
bool describes_all(const ModelMetadata& metadata, std::span<const backends::Stub> stubs) {
  for (const std::vector<TensorMetadata>* tensors : {&metadata.inputs, &metadata.outputs}) {
    std::set<std::string> names;
    const auto can_be_declared = [&](const TensorMetadata& tensor) {
      return !tensor.name.empty() && is_utf8(tensor.name) && names.insert(tensor.name).second &&
             !tensor.shape.empty() && std::ranges::all_of(tensor.shape, [](std::int64_t size) {
               return size > 0 || size == kAnySize;
             });
    };
    if (tensors->empty() || !std::ranges::all_of(*tensors, can_be_declared)) return false;
  }
  for (const backends::Stub& stub : stubs) {
    for (const Result<InferResponse>& response : stub.responses) {
      if (!response.ok()) continue;
      const auto is_declared = [&](const Tensor& any) {
        return fits(metadata.outputs, any.name, any.datatype, any.shape);
      };
      if (!has_the_inputs(metadata, stub) || !std::ranges::all_of(response->outputs, is_declared))
        return false;
      if (!stub.streams && stub.outputs.empty() && response->outputs.size() != metadata.outputs.size())
        return false;
    }
  }
  return true;
}

NodeRef declarations(const std::vector<TensorMetadata>& tensors) {
  return fixtures::unless_empty(yaml_list(tensors, [](const TensorMetadata& tensor) {
    const std::string_view type = tensor.datatype == DataType::kBytes ? "STRING" : name_of(tensor.datatype);
    return yaml_map({{"name", yaml_text(tensor.name)},
                     {"data_type", yaml_word(fmt::format("TYPE_{}", type))},
                     {"dims", fixtures::yaml_of(tensor.shape)}});
  }));
}

}  // namespace

bool has_ever_answered(const RecordedModel& model) {
  return std::ranges::any_of(model.cases,
                             [](const RecordedCase& steps) { return !is_refused(steps.front().inference); });
}

fixtures::WrittenFixture recorded_fixture(const std::string& name, const RecordedModel& model) {
  const Habits habits = habits_of(model);
  std::vector<backends::Stub> stubs = stubs_for(model, habits);
  ModelMetadata declared;
  if (model.metadata && describes_all(*model.metadata, stubs)) {
    declared = *model.metadata;
    // The mock then refuses such a request by itself.
    std::erase_if(stubs, [&](const backends::Stub& stub) { return !has_the_inputs(declared, stub); });
  }
  const NodeRef declaration = yaml_map(
      {{"name", yaml_text(name)},
       {"backend", yaml_word(std::string(backends::kStubBackend))},
       {"version", fixtures::unless_empty(yaml_text(habits.version))},
       {"model_transaction_policy", habits.streams ? yaml_map({{"decoupled", yaml_word("true")}}) : nullptr},
       {"input", declarations(declared.inputs)},
       {"output", declarations(declared.outputs)}});

  fixtures::ValueWriter values;
  std::vector<NodeRef> cases;
  for (std::size_t i = 0; i < model.cases.size(); ++i) {
    const fixtures::Case scenario = case_for(model.cases[i]);
    if (!scenario.steps.empty())
      cases.push_back(fixtures::case_node(scenario, fmt::format("case {}", i + 1), values));
  }
  const auto stub_node = [&](const backends::Stub& stub) { return fixtures::stub_node(stub, values); };
  const NodeRef root = yaml_map({{"format", fixtures::yaml_number(1)},
                                 {"models", yaml_list({declaration})},
                                 {"cases", fixtures::unless_empty(yaml_list(std::move(cases)))},
                                 {"stubs", fixtures::unless_empty(yaml_list(stubs, stub_node))}});
  return {fixtures::emit_yaml(*root), std::move(values).take_files()};
}

}  // namespace oipcheck::harness
