#include "backends/models/request_model.h"

#include "backends/models/batch_inputs.h"

namespace oipcheck::backends {
namespace {

class FunctionOfRequest final : public RequestModel {
 public:
  FunctionOfRequest(ModelSpec spec, RequestFunction function, ModelResources resources)
      : RequestModel(std::move(spec), std::move(resources)), function_(function) {}

 private:
  Answer answer(const InferRequest& request, std::int64_t rows) override {
    return {function_(spec(), request, rows)};
  }

  RequestFunction function_;
};

Result<Tensor> fetch_input(const InputView& input, Device& device) {
  Tensor tensor{input.name, input.datatype, input.shape, std::string(input.size_bytes(), '\0')};
  input.tags.put_on(tensor);
  std::size_t offset = 0;
  for (const ConstView& buffer : input.buffers) {
    OIP_TRY(copy_now(device, buffer, writable_view_of(tensor.bytes).subview(offset, buffer.size)));
    offset += buffer.size;
  }
  return tensor;
}

Result<PlacedTensor> place_for(const ModelRequest& request, BufferRole role, const Tensor& tensor,
                               Device& device) {
  OIP_ASSIGN(Buffer buffer, request.allocate({role, tensor.name, tensor.bytes.size(), kCpu}));
  OIP_TRY(copy_now(device, view_of(tensor.bytes), buffer.view()));
  return PlacedTensor{tensor.name, tensor.datatype, tensor.shape, std::move(buffer)};
}

}  // namespace

// The requests of a batch run together, so it takes as long as the slowest.
void RequestModel::execute(std::vector<ModelRequest> batch) {
  const std::vector<Tensor> batch_inputs = derive_batch_inputs(spec_, batch);
  std::vector<Responses> answers;
  Duration takes(0);
  for (const ModelRequest& request : batch) {
    Answer given = answer_to(request, batch_inputs);
    takes = std::max(takes, given.takes);
    answers.push_back(std::move(given.responses));
  }
  auto send = [this, batch = std::move(batch), answers = std::move(answers)] {
    for (std::size_t i = 0; i < batch.size(); ++i)
      batch[i].respond(send_all_but_the_final(batch[i], answers[i]), true);
  };
  if (takes > Duration(0)) {
    resources_.thread->post(std::move(send), takes);
  } else {
    send();
  }
}

Answer RequestModel::answer_to(const ModelRequest& request, std::span<const Tensor> batch_inputs) {
  Result<InferRequest> fetched = fetch_request(spec_, request, resources_.device);
  if (!fetched.ok()) return {{fetched.status()}};
  fetched->inputs.insert(fetched->inputs.end(), batch_inputs.begin(), batch_inputs.end());
  return answer(*fetched, request.rows);
}

// Returns the final response, which from a decoupled model has no outputs.
Result<ModelResponse> RequestModel::send_all_but_the_final(const ModelRequest& request,
                                                           const Responses& responses) const {
  ModelResponse last;
  for (const Result<InferResponse>& response : responses) {
    OIP_ASSIGN(last, deliver(request, response));
    if (spec_.decoupled) request.respond(std::exchange(last, {}), false);
  }
  OIP_ASSIGN(last.states, unchanged_states(spec_, request, resources_.device));
  return last;
}

Result<ModelResponse> RequestModel::deliver(const ModelRequest& request,
                                            const Result<InferResponse>& response) const {
  OIP_TRY(response.status());
  ModelResponse delivered{.parameters = response->parameters};
  for (const Tensor& output : response->outputs) {
    if (!request.wants(output.name)) continue;
    OIP_ASSIGN(delivered.outputs.emplace_back(),
               place_for(request, BufferRole::kOutput, output, resources_.device));
    delivered.tags[output.name] = {output.parameters, output.packed};
  }
  return delivered;
}

Result<InferRequest> fetch_request(const ModelSpec& spec, const ModelRequest& request, Device& device) {
  InferRequest fetched{spec.name, spec.version, request.id, request.parameters};
  for (const std::string& name : request.requested_outputs) fetched.outputs.push_back({name});
  for (const InputView& input : request.inputs) {
    OIP_ASSIGN(fetched.inputs.emplace_back(), fetch_input(input, device));
  }
  return fetched;
}

Result<std::vector<PlacedTensor>> unchanged_states(const ModelSpec& spec, const ModelRequest& request,
                                                   Device& device) {
  std::vector<PlacedTensor> states;
  for (const StateSpec& state : spec.states()) {
    OIP_ASSIGN(const Tensor kept, fetch_input(*find_named(request.inputs, state.input_name), device));
    OIP_ASSIGN(states.emplace_back(), place_for(request, BufferRole::kState, kept, device));
    states.back().name = state.output_name;
  }
  return states;
}

Tensor repeated(Tensor row, std::int64_t rows) {
  const std::string once = row.bytes;
  for (; row.shape.at(0) < rows; ++row.shape[0]) row.bytes += once;
  return row;
}

std::unique_ptr<Model> make_request_model(ModelSpec spec, RequestFunction function,
                                          ModelResources resources) {
  return std::make_unique<FunctionOfRequest>(std::move(spec), function, std::move(resources));
}

}  // namespace oipcheck::backends
