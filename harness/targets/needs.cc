#include "harness/targets/needs.h"

#include "backends/models/model_file.h"
#include "backends/tensor/extensions.h"

namespace oipcheck::harness {

std::optional<std::string> mock_control_needed(const fixtures::Case& scenario) {
  if (scenario.mock_only) return "own habits (mock_only)";
  const bool placed_model = std::ranges::any_of(scenario.models, [](const backends::ModelSpec& model) {
    return model.memory != backends::ModelMemory();
  });
  if (scenario.pinned_pool_bytes || placed_model) return "memory placement";
  for (const fixtures::Step& step : scenario.steps) {
    if (step.advance) return "clock";
    if (!step.faults.empty()) return "faults";
    if (std::ranges::any_of(step.exchanges,
                            [](const fixtures::Exchange& exchange) { return exchange.memory.has_value(); }))
      return "memory placement";
  }
  return std::nullopt;
}

std::set<std::string_view> extensions_needed(const fixtures::Case& scenario) {
  std::set<std::string_view> needed;
  const auto is_classified = [](const RequestedOutput& output) {
    return output.parameters.contains(kClassCount);
  };
  for (const fixtures::Step& step : scenario.steps) {
    // ModelStreamInfer comes with it.
    if (step.streamed && !step.exchanges.front().generates()) needed.insert(kSequenceExtension);
    for (const fixtures::Exchange& exchange : step.exchanges) {
      const auto* request = std::get_if<InferRequest>(&exchange.request);
      if (request != nullptr && std::ranges::any_of(request->outputs, is_classified))
        needed.insert(kClassificationExtension);
      if (exchange.shared_memory) needed.insert(kSystemMemoryExtension);
    }
  }
  return needed;
}

int gpus_needed(const fixtures::Case& scenario) {
  int needed = 0;
  const auto add = [&](backends::Location location) {
    needed = std::max(needed, location.on_gpu() ? location.gpu + 1 : 0);
  };
  const auto add_parts = [&](const backends::InputParts& parts) {
    for (const backends::InputPart& part : parts) add(part.location);
  };
  const auto add_all = [](const auto& placed, const auto& add_one) {
    add_one(placed.otherwise);
    for (const auto& [name, place] : placed.by_name) add_one(place);
  };
  for (const backends::ModelSpec& model : scenario.models) {
    for (const backends::Location location : {model.memory.inputs, model.memory.outputs, model.memory.state})
      add(location);
    for (const backends::InstanceSpec& instance : model.instances) {
      if (backends::runs_a_library(model)) needed = std::max(needed, instance.gpu + 1);
    }
  }
  for (const fixtures::Step& step : scenario.steps) {
    for (const fixtures::Exchange& exchange : step.exchanges) {
      if (!exchange.memory) continue;
      add_all(exchange.memory->inputs, add_parts);
      add_all(exchange.memory->outputs, add);
    }
  }
  return needed;
}

std::vector<const backends::ModelSpec*> models_asked_by(const fixtures::Case& scenario) {
  std::vector<std::string> names;
  for (const fixtures::Step& step : scenario.steps) {
    for (const fixtures::Exchange& exchange : step.exchanges) names.push_back(exchange.model());
  }
  std::set<std::string> seen;
  std::vector<const backends::ModelSpec*> asked;
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (!seen.insert(names[i]).second) continue;
    for (const backends::ModelSpec& model : scenario.models) {
      if (model.name != names[i]) continue;
      asked.push_back(&model);
      if (!model.runs_steps()) continue;
      for (const backends::EnsembleStep& step : model.steps) names.push_back(step.model);
    }
  }
  return asked;
}

std::vector<const backends::ModelSpec*> libraries_of(const fixtures::Case& scenario, bool embedded) {
  std::vector<const backends::ModelSpec*> found;
  for (const auto* models : {&scenario.oracles, &scenario.models}) {
    for (const backends::ModelSpec& model : *models) {
      if (backends::runs_a_library(model) && (embedded || models == &scenario.oracles))
        found.push_back(&model);
    }
  }
  return found;
}

// Servers and gateways decode and tidy a path in many ways, so this looks for words and not for routes.
ServerChange change_made_by(const Request& request) {
  std::string words;
  bool may_write = true;
  if (const auto* rest = std::get_if<RawRest>(&request)) {
    const std::string path = rest->path_with_model();
    words = to_lower(unescape(unescape(path)));
    // The name of a model may hold any of the words.
    const std::optional<Route> route = find_route(path);
    if (route && (!is_extension(route->action) || is_inference(route->action)) &&
        words.find("..") == std::string::npos)
      return ServerChange::kNone;
    may_write = rest->method != "GET" && rest->method != "HEAD";
    if (!may_write && words.ends_with("/status") && words.find_first_of("?#;") == std::string::npos)
      return ServerChange::kNone;
  } else if (const auto* grpc = std::get_if<RawGrpc>(&request)) {
    words = to_lower(unescape(grpc->method));
  }
  const auto has_in_order = [&](std::string_view first, std::string_view second) {
    const std::size_t at = words.find(first);
    return at != std::string::npos && words.find(second, at + first.size()) != std::string::npos;
  };
  const auto has_call = [&](std::string_view subject, const std::string& verb) {
    if (std::holds_alternative<RawGrpc>(request)) return has_in_order(subject, verb);
    return has_in_order(subject, "/" + verb) || has_in_order(subject, "/un" + verb);
  };
  if (has_call("sharedmemory", "register")) return ServerChange::kSharedMemory;
  if (has_call("repository", "load")) return ServerChange::kModels;
  // Triton's settings for traces and logs name files that it then writes.
  const bool settings = has_in_order("/trace", "/setting") || has_in_order("/v2", "/logging") ||
                        words == "tracesetting" || words == "logsettings";
  const bool controls_a_mock = has_in_order("/oipcheck", "/stubs") || has_in_order("/oipcheck", "/faults");
  if (may_write && (settings || controls_a_mock)) return ServerChange::kModels;
  return ServerChange::kNone;
}

std::optional<std::string_view> permission_missing(const fixtures::Case& scenario,
                                                   conformance::Permissions permissions) {
  for (const fixtures::Step& step : scenario.steps) {
    for (const fixtures::Exchange& exchange : step.exchanges) {
      const ServerChange change = change_made_by(exchange.request);
      if (change == ServerChange::kModels && !permissions.reload) return "--allow-reload";
      if (change == ServerChange::kSharedMemory && !permissions.shared_memory) return "--allow-shared-memory";
    }
  }
  return std::nullopt;
}

bool expects_a_certain_error(const fixtures::ExpectedReply& expected) {
  return expected.any_alternative([](const fixtures::ExpectedReply& one) {
    return one.allows_failure() &&
           (one.status || one.error->code || !one.error->contains.empty() || one.reads_body());
  });
}

bool is_independent(const fixtures::Case& scenario) {
  const auto has_stubs = [](const backends::ModelSpec& model) { return model.stubs != nullptr; };
  if (scenario.probe || !libraries_of(scenario, false).empty() ||
      std::ranges::any_of(scenario.models, has_stubs))
    return false;
  for (const fixtures::Step& step : scenario.steps) {
    if (step.streamed || step.exchanges.size() > 1) return false;
    for (const fixtures::Exchange& exchange : step.exchanges) {
      const auto* request = std::get_if<InferRequest>(&exchange.request);
      if (request == nullptr || exchange.shared_memory || exchange.cancel_after || exchange.within ||
          exchange.data_set || request->parameters.contains(kSequenceId))
        return false;
    }
  }
  return true;
}

}  // namespace oipcheck::harness
