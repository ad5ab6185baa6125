#include "backends/models/request_model.h"

#include "backends/models/batch_inputs.h"

namespace oipcheck::backends {
namespace {

class FunctionOfRequest final : public RequestModel {
 public:
  FunctionOfRequest(ModelSpec spec, RequestFunction function, Device& device)
      : RequestModel(std::move(spec), device), function_(function) {}

 private:
  Responses answer(const InferRequest& request, std::int64_t rows) override {
    return function_(spec(), request, rows);
  }

  RequestFunction function_;
};

}  // namespace

void RequestModel::execute(std::vector<ModelRequest> batch) {
  const std::vector<Tensor> batch_inputs = derive_batch_inputs(spec_, batch);
  for (const ModelRequest& request : batch) request.respond(run(request, batch_inputs), true);
}

// Returns the final response, which from a decoupled model has no outputs.
Result<ModelResponse> RequestModel::run(const ModelRequest& request, std::span<const Tensor> batch_inputs) {
  OIP_ASSIGN(InferRequest fetched, fetch_request(request));
  fetched.inputs.insert(fetched.inputs.end(), batch_inputs.begin(), batch_inputs.end());
  ModelResponse last;
  for (const Result<InferResponse>& response : answer(fetched, request.rows)) {
    OIP_ASSIGN(last, deliver(request, response));
    if (spec_.decoupled) request.respond(std::exchange(last, {}), false);
  }
  for (const StateSpec& state : spec_.states()) {
    Tensor& kept = *find_named(fetched.inputs, state.input_name);
    OIP_ASSIGN(last.states.emplace_back(), deliver(request, BufferRole::kState, kept));
    last.states.back().name = state.output_name;
  }
  return last;
}

Result<InferRequest> RequestModel::fetch_request(const ModelRequest& request) const {
  InferRequest fetched{spec_.name, spec_.version, request.id, request.parameters};
  for (const std::string& name : request.requested_outputs) fetched.outputs.push_back({name});
  for (const InputView& input : request.inputs) {
    Tensor& tensor = fetched.inputs.emplace_back(
        Tensor{input.name, input.datatype, input.shape, std::string(input.size_bytes(), '\0')});
    input.tags.put_on(tensor);
    std::size_t offset = 0;
    for (const ConstView& buffer : input.buffers) {
      OIP_TRY(copy_now(device_, buffer, writable_view_of(tensor.bytes).subview(offset, buffer.size)));
      offset += buffer.size;
    }
  }
  return fetched;
}

Result<PlacedTensor> RequestModel::deliver(const ModelRequest& request, BufferRole role,
                                           const Tensor& tensor) const {
  OIP_ASSIGN(Buffer buffer, request.allocate({role, tensor.name, tensor.bytes.size(), kCpu}));
  OIP_TRY(copy_now(device_, view_of(tensor.bytes), buffer.view()));
  return PlacedTensor{tensor.name, tensor.datatype, tensor.shape, std::move(buffer)};
}

Result<ModelResponse> RequestModel::deliver(const ModelRequest& request,
                                            const Result<InferResponse>& response) const {
  OIP_TRY(response.status());
  ModelResponse delivered{.parameters = response->parameters};
  for (const Tensor& output : response->outputs) {
    if (!request.wants(output.name)) continue;
    OIP_ASSIGN(delivered.outputs.emplace_back(), deliver(request, BufferRole::kOutput, output));
    delivered.tags[output.name] = {output.parameters, output.packed};
  }
  return delivered;
}

Tensor repeated(Tensor row, std::int64_t rows) {
  const std::string once = row.bytes;
  for (; row.shape.at(0) < rows; ++row.shape[0]) row.bytes += once;
  return row;
}

std::unique_ptr<Model> make_request_model(ModelSpec spec, RequestFunction function, Device& device) {
  return std::make_unique<FunctionOfRequest>(std::move(spec), function, device);
}

}  // namespace oipcheck::backends
