#include "backends/models/config_checker.h"
#include "backends/tensor/tensor.h"
#include "mocks/repository/triton_rules.h"

namespace oipcheck::mocks {
namespace {

using EnsembleStep = inference::ModelEnsembling::Step;

constexpr std::string_view kSteps = "ensemble_scheduling";

bool may_agree(const Shape& left, const Shape& right) {
  return std::ranges::equal(left, right, [](std::int64_t one, std::int64_t other) {
    return one == other || std::min(one, other) == kAnySize;
  });
}

// The tensors that pass between the steps, each as the first model to mention it declares it.
class Wiring {
 public:
  explicit Wiring(backends::ConfigChecker& checker) : checker_(checker) {}

  template <typename Message>
  void add_own(const Message& message) {
    const auto& dims = message.has_reshape() ? message.reshape().shape() : message.dims();
    add(message.name(), checker_.spec,
        {message.name(),
         backends::datatype_of(message.data_type()).value_or(DataType::kFp32),
         {dims.begin(), dims.end()}});
  }

  void add_step(const EnsembleStep& step, const backends::ModelSpec& model) {
    if (model.batched() && model.max_batch_size < checker_.config.max_batch_size())
      checker_.fault(kSteps, "model {} takes batches of at most {}, fewer than the ensemble",
                     cite(model.name), model.max_batch_size);
    connect(model, "input", model.inputs, step.input_map());
    connect(model, "output", model.outputs, step.output_map());
    for (const backends::TensorSpec& input : model.inputs) {
      if (!input.optional && !step.input_map().contains(input.name))
        checker_.fault(kSteps, "input {} of model {} is not in the step's input_map", cite(input.name),
                       cite(model.name));
    }
  }

 private:
  struct Declaration {
    std::string model;
    backends::TensorSpec tensor;
    Shape full_shape;
  };

  void connect(const backends::ModelSpec& model, std::string_view role,
               const std::vector<backends::TensorSpec>& declared,
               const google::protobuf::Map<std::string, std::string>& map) {
    for (const auto& [name, wire] : std::map(map.begin(), map.end())) {
      const backends::TensorSpec* tensor = find_named(declared, name);
      if (tensor == nullptr) {
        checker_.fault(kSteps, "model {} has no {} {}", cite(model.name), role, cite(name));
      } else {
        add(wire, model, *tensor);
      }
    }
  }

  void add(const std::string& wire, const backends::ModelSpec& model, const backends::TensorSpec& tensor) {
    const Declaration next{model.name, tensor, model.full_shape(tensor.dims)};
    const Declaration& first = tensors_.emplace(wire, next).first->second;
    if (first.tensor.datatype == tensor.datatype &&
        (may_agree(first.tensor.dims, tensor.dims) || may_agree(first.full_shape, next.full_shape)))
      return;
    checker_.fault(kSteps, "tensor {} is {} {} in model {}, but {} {} in {}", cite(wire),
                   name_of(first.tensor.datatype), format_shape(first.full_shape), cite(first.model),
                   name_of(tensor.datatype), format_shape(next.full_shape), cite(next.model));
  }

  backends::ConfigChecker& checker_;
  std::map<std::string, Declaration> tensors_;
};

// Returns the tensors that the ensemble's inputs lead to.
std::set<std::string> reachable_tensors(const inference::ModelConfig& config) {
  std::set<std::string> reached;
  for (const auto& input : config.input()) reached.insert(input.name());
  for (std::size_t before = SIZE_MAX; std::exchange(before, reached.size()) != reached.size();) {
    for (const EnsembleStep& step : config.ensemble_scheduling().step()) {
      if (!std::ranges::all_of(step.input_map(),
                               [&](const auto& entry) { return reached.contains(entry.second); }))
        continue;
      for (const auto& [name, wire] : step.output_map()) reached.insert(wire);
    }
  }
  return reached;
}

void check_flow(backends::ConfigChecker& checker) {
  const inference::ModelConfig& config = checker.config;
  std::set<std::string> read;
  std::set<std::string> written;
  for (const EnsembleStep& step : config.ensemble_scheduling().step()) {
    if (step.input_map().empty() || step.output_map().empty())
      checker.fault(kSteps, "the step of model {} needs an input_map and an output_map",
                    cite(step.model_name()));
    for (const auto& [name, wire] : step.input_map()) read.insert(wire);
    for (const auto& [name, wire] : step.output_map()) {
      if (!written.insert(wire).second) checker.fault(kSteps, "tensor {} is written twice", cite(wire));
    }
  }
  for (const auto& input : config.input()) {
    if (!read.contains(input.name())) checker.fault("input", "no step reads input {}", cite(input.name()));
  }
  const std::set<std::string> reached = reachable_tensors(config);
  for (const auto& output : config.output()) {
    if (!reached.contains(output.name()))
      checker.fault("output", "no steps lead from the inputs to output {}", cite(output.name()));
    read.insert(output.name());
  }
  for (const std::string& wire : written) {
    if (!read.contains(wire)) checker.fault(kSteps, "tensor {} is written but never used", cite(wire));
  }
}

}  // namespace

std::vector<backends::ConfigFault> check_ensemble(
    const inference::ModelConfig& config,
    const std::function<const backends::ModelSpec*(const std::string& name)>& model_of) {
  const backends::ConfigContext context;
  backends::ConfigChecker checker{
      config, context, {.name = config.name(), .max_batch_size = config.max_batch_size()}};
  if (config.ensemble_scheduling().step().empty()) checker.fault(kSteps, "an ensemble needs a step");
  check_flow(checker);
  Wiring wiring(checker);
  for (const auto& input : config.input()) wiring.add_own(input);
  for (const auto& output : config.output()) wiring.add_own(output);
  for (const EnsembleStep& step : config.ensemble_scheduling().step()) {
    if (const backends::ModelSpec* model = model_of(step.model_name())) wiring.add_step(step, *model);
  }
  return std::move(checker.faults);
}

}  // namespace oipcheck::mocks
