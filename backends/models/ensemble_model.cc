#include "backends/models/ensemble_model.h"

#include <deque>
#include <list>
#include <set>

#include "backends/models/model_file.h"
#include "backends/models/model_server.h"
#include "backends/tensor/extensions.h"
#include "backends/tensor/messages.h"

namespace oipcheck::backends {
namespace {

// One value of a tensor that passes between steps.
struct Value {
  std::optional<InputView> tensor;  // There is none if an optional input or a step has left it out.
  bool has_batch_dimension = false;
  std::shared_ptr<const PlacedTensor> owner;  // It is null for an input of the ensemble.
};

// The values that a step, or the ensemble's response, has yet to use, by the ensemble's names for them.
// Behind a decoupled step, the first values of all queues belong together, and then the second.
using Queues = std::map<std::string, std::deque<Value>>;

// Returns the first value of each queue, if each has one.
std::optional<std::map<std::string, Value>> take_first_values(Queues& queues) {
  if (queues.empty() || std::ranges::any_of(queues, [](const auto& entry) { return entry.second.empty(); }))
    return std::nullopt;
  std::map<std::string, Value> values;
  for (auto& [name, queue] : queues) {
    values[name] = std::move(queue.front());
    queue.pop_front();
  }
  return values;
}

// A model with no batch dimension may feed one that has it, and the other way round. The batch is then one
// row.
Shape shape_for(const Value& value, bool needs_batch_dimension, const Shape& dims) {
  Shape shape = value.tensor->shape;
  if (needs_batch_dimension && !value.has_batch_dimension && matches(dims, shape)) {
    shape.insert(shape.begin(), 1);
  } else if (!needs_batch_dimension && value.has_batch_dimension && !matches(dims, shape) && !shape.empty() &&
             shape.front() == 1) {
    shape.erase(shape.begin());
  }
  return shape;
}

// As in Triton, a step runs only if an output that is asked for depends on it.
std::set<std::size_t> steps_needed_for(const ModelSpec& ensemble, std::vector<std::string> wanted) {
  std::map<std::string, std::size_t> writers;
  for (std::size_t step = 0; step < ensemble.steps.size(); ++step) {
    for (const auto& [own_name, name] : ensemble.steps[step].outputs) writers[name] = step;
  }
  std::set<std::size_t> needed;
  while (!wanted.empty()) {
    const auto writer = writers.find(wanted.back());
    wanted.pop_back();
    if (writer == writers.end() || !needed.insert(writer->second).second) continue;
    for (const auto& [own_name, name] : ensemble.steps[writer->second].inputs) wanted.push_back(name);
  }
  return needed;
}

// One request on its way through the steps. It is used only on the instance's thread.
class EnsembleRun : public std::enable_shared_from_this<EnsembleRun> {
 public:
  EnsembleRun(const ModelSpec& spec, const ModelResources& resources, ModelRequest request)
      : spec_(spec), resources_(resources), request_(std::move(request)) {}

  void start() {
    std::vector<std::string> wanted;
    for (const TensorSpec& output : spec_.outputs) {
      if (!request_.wants(output.name)) continue;
      wanted.push_back(output.name);
      response_queues_[output.name] = {};
    }
    for (const std::size_t step : steps_needed_for(spec_, std::move(wanted))) {
      for (const auto& [own_name, name] : spec_.steps[step].inputs) step_queues_[step][name] = {};
    }
    for (const TensorSpec& declared : spec_.inputs) {
      Value value{.has_batch_dimension = spec_.batched()};
      if (const InputView* input = find_named(request_.inputs, declared.name)) {
        value.tensor = *input;
        value.tensor->shape = shape_for_model(spec_, declared, input->shape);
      }
      publish(declared.name, value);
    }
    proceed();
  }

 private:
  struct RunningStep {
    std::size_t index = 0;
    std::shared_ptr<const ModelSpec> model;
    std::map<std::string, Value> inputs;
    std::shared_ptr<EnsembleRun> run;  // The run lives for as long as any of its steps.
  };

  void publish(const std::string& name, const Value& value) {
    const auto add_to = [&](Queues& queues) {
      if (const auto queue = queues.find(name); queue != queues.end()) queue->second.push_back(value);
    };
    for (auto& [step, queues] : step_queues_) add_to(queues);
    add_to(response_queues_);
  }

  void proceed() {
    for (auto& [step, queues] : step_queues_) {
      while (error_.ok()) {
        auto values = take_first_values(queues);
        if (!values) break;
        note_failure(step, call_step(step, *std::move(values)));
      }
    }
    std::optional<std::map<std::string, Value>> outputs;
    if (error_.ok() && (spec_.decoupled || running_.empty())) outputs = take_first_values(response_queues_);
    // The steps read the request's own inputs, so even an error waits for all of them.
    if (!running_.empty()) {
      if (outputs) request_.respond(response_of(*outputs), false);
    } else if (outputs) {
      request_.respond(response_of(*outputs), true);
    } else if (!error_.ok()) {
      request_.respond(error_, true);
    } else if (spec_.decoupled) {
      request_.respond(ModelResponse(), true);
    } else {
      request_.respond(internal_error("in ensemble {}, a step gave no response", cite(spec_.name)), true);
    }
  }

  Status call_step(std::size_t index, std::map<std::string, Value> values) {
    const EnsembleStep& step = spec_.steps[index];
    OIP_ASSIGN(const auto model, resources_.server->find_spec(step.model, step.version));
    ModelCall call{step.model, step.version, request_.id, request_.parameters};
    call.takes_a_stream = true;
    call.cancellation = request_.cancellation;
    call.caller = request_.caller;
    for (const auto& [own_name, name] : step.inputs) {
      const Value& value = values.at(name);
      if (!value.tensor) continue;
      InputView& input = call.inputs.emplace_back(*value.tensor);
      input.name = own_name;
      if (const TensorSpec* declared = find_named(model->inputs, own_name))
        input.shape = shape_for(value, model->batched(), declared->dims);
    }
    for (const auto& [own_name, name] : step.outputs) call.outputs.push_back(own_name);

    const auto running =
        running_.insert(running_.end(), {index, model, std::move(values), shared_from_this()});
    call.respond = [this, running](Result<ModelResponse> response, bool final) {
      auto kept = std::make_shared<Result<ModelResponse>>(std::move(response));
      resources_.thread->post(
          [this, running, kept = std::move(kept), final] { take_response(running, *kept, final); });
    };
    resources_.server->call(std::move(call));
    return {};
  }

  void take_response(std::list<RunningStep>::iterator running, Result<ModelResponse>& response, bool final) {
    const std::shared_ptr<EnsembleRun> self = running->run;
    note_failure(running->index, response.status());
    const bool is_only_the_flag =
        final && running->model->decoupled && response.ok() && response->outputs.empty();
    if (error_.ok() && !is_only_the_flag) publish_outputs(*running, *std::move(response));
    if (final) running_.erase(running);
    proceed();
  }

  void publish_outputs(const RunningStep& running, ModelResponse response) {
    made_up_ = made_up_ || response.made_up;
    for (const auto& [own_name, name] : spec_.steps[running.index].outputs) {
      Value value{.has_batch_dimension = running.model->batched()};
      if (PlacedTensor* output = find_named(response.outputs, own_name)) {
        value.owner = std::make_shared<const PlacedTensor>(std::move(*output));
        const TensorView view = value.owner->view();
        value.tensor = InputView{name, view.datatype, view.shape, {view.memory}};
        if (resources_.on_inner_tensor)
          resources_.on_inner_tensor(spec_, running.index, {name, view.datatype, view.shape, view.memory});
      }
      publish(name, value);
    }
  }

  void note_failure(std::size_t step, const Status& status) {
    if (status.ok() || !error_.ok()) return;
    error_ = Status(status.code(), fmt::format("in ensemble {}, {}: {}", cite(spec_.name),
                                               describe_step(spec_, step), status.message()));
    // The client has named a model that is there, whatever has become of the step's.
    if (status.cause() != Cause::kUnknownModel) error_ = error_.because(status.cause());
  }

  ModelResponse response_of(const std::map<std::string, Value>& values) const {
    ModelResponse response{.parameters = sequence_parameters(), .made_up = made_up_};
    for (const TensorSpec& declared : spec_.outputs) {
      const auto found = values.find(declared.name);
      if (found == values.end() || !found->second.owner) continue;
      const Value& value = found->second;
      const Shape shape = shape_for(value, spec_.batched(), declared.reshape.value_or(declared.dims));
      response.outputs.push_back({declared.name, value.tensor->datatype,
                                  shape_for_client(spec_, declared, shape),
                                  Buffer(value.owner->buffer.view(), [owner = value.owner] {})});
    }
    return response;
  }

  // Triton puts these in every response of an ensemble.
  Parameters sequence_parameters() const {
    Parameters parameters{{std::string(kSequenceId), std::int64_t{0}},
                          {std::string(kSequenceStart), false},
                          {std::string(kSequenceEnd), false}};
    for (auto& [name, value] : parameters) {
      if (const auto given = request_.parameters.find(name); given != request_.parameters.end())
        value = given->second;
    }
    return parameters;
  }

  const ModelSpec& spec_;
  const ModelResources& resources_;
  const ModelRequest request_;
  std::map<std::size_t, Queues> step_queues_;
  Queues response_queues_;
  std::list<RunningStep> running_;
  Status error_;
  bool made_up_ = false;
};

class EnsembleModel final : public Model {
 public:
  EnsembleModel(ModelSpec spec, ModelResources resources)
      : spec_(std::move(spec)), resources_(std::move(resources)) {}

  void execute(std::vector<ModelRequest> batch) override {
    for (ModelRequest& request : batch) {
      // Any number of requests may be on their way at once, so that the steps can batch them.
      request.release(Release::kForGood);
      std::make_shared<EnsembleRun>(spec_, resources_, std::move(request))->start();
    }
  }

 private:
  const ModelSpec spec_;
  const ModelResources resources_;
};

}  // namespace

std::string describe_step(const ModelSpec& ensemble, std::size_t step) {
  return fmt::format("step {} (model {})", step + 1, cite(ensemble.steps.at(step).model));
}

std::unique_ptr<Model> make_ensemble_model(const ModelSpec& spec, ModelResources resources) {
  return std::make_unique<EnsembleModel>(spec, std::move(resources));
}

}  // namespace oipcheck::backends
