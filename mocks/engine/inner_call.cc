#include "mocks/engine/inner_call.h"

#include "backends/models/request_model.h"

namespace oipcheck::mocks {
namespace {

Result<backends::ModelResponse> response_for_model(Result<InferResponse> response, InnerTensors* inner,
                                                   backends::Device& device) {
  std::vector<backends::PlacedTensor> outputs;
  if (inner != nullptr) outputs = std::exchange(inner->outputs, {});
  OIP_TRY(response.status());
  for (Tensor& output : response->outputs) {
    OIP_ASSIGN(outputs.emplace_back(), backends::place(device, std::move(output), backends::kCpu));
  }
  return backends::ModelResponse{.outputs = std::move(outputs),
                                 .parameters = std::move(response->parameters),
                                 .made_up = response->made_up};
}

}  // namespace

Result<InnerCall> make_inner_call(const backends::ModelCall& call, const backends::ModelSpec& model,
                                  backends::Device& device) {
  InnerCall made{{call.model, call.version, call.id, call.parameters}};
  for (const std::string& name : call.outputs) made.request.outputs.push_back({name});
  // The response cache works on bytes in host memory.
  if (model.caches_responses) {
    OIP_ASSIGN(InferRequest fetched, backends::fetch_request(model, {.inputs = call.inputs}, device));
    made.request.inputs = std::move(fetched.inputs);
  } else {
    made.caller.inner = std::make_shared<InnerTensors>(InnerTensors{call.inputs});
    for (const backends::InputView& input : call.inputs)
      made.request.inputs.push_back({input.name, input.datatype, input.shape});
  }
  const auto callback = [&](bool final) {
    return
        [respond = call.respond, inner = made.caller.inner, &device, final](Result<InferResponse> response) {
          respond(response_for_model(std::move(response), inner.get(), device), final);
        };
  };
  made.caller.done = callback(true);
  made.caller.more = callback(false);
  made.caller.cancellation = call.cancellation;
  made.caller.client = call.caller;
  return made;
}

}  // namespace oipcheck::mocks
