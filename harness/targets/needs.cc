#include "harness/targets/needs.h"

#include "backends/models/model_file.h"
#include "backends/tensor/extensions.h"

namespace oipcheck {

std::optional<std::string> mock_control_needed(const Case& scenario) {
  if (scenario.mock_only) return "own habits (mock_only)";
  const bool placed_model = std::ranges::any_of(
      scenario.models, [](const ModelSpec& model) { return model.memory != ModelMemory(); });
  if (scenario.pinned_pool_bytes || placed_model) return "memory placement";
  for (const Step& step : scenario.steps) {
    if (step.advance) return "clock";
    if (!step.faults.empty()) return "faults";
    if (std::ranges::any_of(step.exchanges,
                            [](const Exchange& exchange) { return exchange.memory.has_value(); }))
      return "memory placement";
  }
  return std::nullopt;
}

std::set<std::string_view> extensions_needed(const Case& scenario) {
  std::set<std::string_view> needed;
  const auto is_classified = [](const RequestedOutput& output) {
    return output.parameters.contains(kClassCount);
  };
  for (const Step& step : scenario.steps) {
    // ModelStreamInfer comes with it.
    if (step.streamed) needed.insert(kSequenceExtension);
    for (const Exchange& exchange : step.exchanges) {
      const auto* request = std::get_if<InferRequest>(&exchange.request);
      if (request != nullptr && std::ranges::any_of(request->outputs, is_classified))
        needed.insert(kClassificationExtension);
      if (exchange.shared_memory) needed.insert(kSystemMemoryExtension);
    }
  }
  return needed;
}

int gpus_needed(const Case& scenario) {
  int needed = 0;
  const auto add = [&](Location location) {
    needed = std::max(needed, location.on_gpu() ? location.gpu + 1 : 0);
  };
  const auto add_parts = [&](const InputParts& parts) {
    for (const InputPart& part : parts) add(part.location);
  };
  const auto add_all = [](const auto& placed, const auto& add_one) {
    add_one(placed.otherwise);
    for (const auto& [name, place] : placed.by_name) add_one(place);
  };
  for (const ModelSpec& model : scenario.models) {
    for (const Location location : {model.memory.inputs, model.memory.outputs, model.memory.state})
      add(location);
  }
  for (const Step& step : scenario.steps) {
    for (const Exchange& exchange : step.exchanges) {
      if (!exchange.memory) continue;
      add_all(exchange.memory->inputs, add_parts);
      add_all(exchange.memory->outputs, add);
    }
  }
  return needed;
}

std::vector<const ModelSpec*> libraries_of(const Case& scenario, bool embedded) {
  std::vector<const ModelSpec*> found;
  for (const auto* models : {&scenario.oracles, &scenario.models}) {
    for (const ModelSpec& model : *models) {
      if (runs_a_library(model) && (embedded || models == &scenario.oracles)) found.push_back(&model);
    }
  }
  return found;
}

}  // namespace oipcheck
