#include "backends/models/function_model.h"

#include "backends/batch/input_collector.h"
#include "backends/batch/output_responder.h"
#include "backends/models/batch_inputs.h"

namespace oipcheck::backends {
namespace {

class FunctionModel final : public Model {
 public:
  FunctionModel(ModelSpec spec, ModelFunction function, ModelResources resources)
      : spec_(std::move(spec)),
        function_(std::move(function)),
        resources_(std::move(resources)),
        input_stream_(resources_.input_device.create_stream()),
        output_stream_(resources_.output_device.create_stream()),
        collect_options_{.destination = spec_.memory.inputs, .batched = spec_.batched()} {
    for (const TensorSpec& input : spec_.inputs) {
      if (input.ragged) collect_options_.ragged_inputs.push_back(input.name);
    }
  }

  void execute(std::vector<ModelRequest> batch) override {
    auto responses = run(batch);
    for (std::size_t i = 0; i < batch.size(); ++i) {
      batch[i].respond(responses.ok() ? std::move((*responses)[i]) : responses.status(), true);
    }
  }

 private:
  // Returns one response for each request that is left in `batch`.
  Result<std::vector<Result<ModelResponse>>> run(std::vector<ModelRequest>& batch) {
    OIP_ASSIGN(std::vector<Tensor> inputs, gather(batch));
    if (batch.empty()) return std::vector<Result<ModelResponse>>();
    std::ranges::move(derive_batch_inputs(spec_, batch), std::back_inserter(inputs));
    OIP_ASSIGN(std::vector<Tensor> results, function_(spec_, std::move(inputs)));
    std::vector<PlacedTensor> placed;
    for (Tensor& result : results) {
      if (resources_.tamper) resources_.tamper(result);
      OIP_ASSIGN(placed.emplace_back(), place(resources_.device, std::move(result), spec_.memory.outputs));
    }
    OutputResponder responder(batch, spec_.batched(), context_on(*output_stream_));
    for (const PlacedTensor& tensor : placed) route(tensor.view(), responder);
    return std::move(responder).finish();
  }

  // Answers and removes the requests whose inputs cannot be copied, then gathers the others afresh, so
  // that the function never sees a hole.
  Result<std::vector<Tensor>> gather(std::vector<ModelRequest>& batch) {
    std::vector<Tensor> inputs;
    while (!batch.empty()) {
      const CollectedInputs collected =
          collect_inputs(batch, collect_options_, resources_.input_device, context_on(*input_stream_));
      if (std::ranges::all_of(collected.statuses, &Status::ok)) {
        for (const ModelRequest& request : batch) request.release_inputs();
        for (const PlacedTensor& tensor : collected.tensors) {
          OIP_ASSIGN(inputs.emplace_back(), fetch(resources_.device, tensor.view()));
        }
        break;
      }
      std::vector<ModelRequest> survivors;
      for (std::size_t i = 0; i < batch.size(); ++i) {
        if (collected.statuses[i].ok()) {
          survivors.push_back(std::move(batch[i]));
        } else {
          batch[i].respond(collected.statuses[i], true);
        }
      }
      batch = std::move(survivors);
    }
    return inputs;
  }

  CopyContext context_on(Stream& stream) const { return {stream, resources_.pool, spec_.memory.copying}; }

  // A state that is also a declared output goes both ways.
  void route(const TensorView& tensor, OutputResponder& responder) const {
    if (std::ranges::count(spec_.states(), tensor.name, &StateSpec::output_name) > 0)
      responder.add_state(tensor);
    const TensorSpec* declared = find_named(spec_.outputs, tensor.name);
    if (declared != nullptr && !declared->ragged_source.empty()) {
      responder.add_ragged_output(tensor, spec_.full_shape(declared->dims), declared->ragged_source);
    } else if (declared != nullptr || spec_.takes_any_tensors()) {
      responder.add_output(tensor);
    }
  }

  ModelSpec spec_;
  ModelFunction function_;
  ModelResources resources_;
  std::unique_ptr<Stream> input_stream_;
  std::unique_ptr<Stream> output_stream_;
  CollectOptions collect_options_;
};

}  // namespace

std::unique_ptr<Model> make_function_model(ModelSpec spec, ModelFunction function, ModelResources resources) {
  return std::make_unique<FunctionModel>(std::move(spec), std::move(function), std::move(resources));
}

}  // namespace oipcheck::backends
