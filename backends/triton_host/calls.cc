#include "backends/triton_host/calls.h"

#include "backends/models/model_file.h"
#include "backends/triton_host/produced.h"

namespace oipcheck {
namespace {

Result<InputObject> copy_input(const ModelObject& model, const InputView& view) {
  InputObject input{{}, {view.name, view.datatype, view.shape}};
  if (const TensorSpec* declared = find_named(model.spec.inputs, view.name);
      declared != nullptr && declared->reshape) {
    OIP_ASSIGN(input.tensor.shape, reshaped(view.shape, model.spec.shape_of(*declared),
                                            model.spec.full_shape(*declared->reshape)));
  }
  Device& device = model.backend.resources.device;
  for (const ConstView& part : view.buffers) {
    // Another poison than the outputs', so that a copy from past an input's end does not look unwritten.
    OIP_ASSIGN(GuardedBuffer buffer,
               GuardedBuffer::make(device, std::bind_front(&Device::allocate, &device, part.location),
                                   part.size, host().settings.poison_round + 1));
    OIP_TRY(copy_now(device, part, buffer.view()));
    input.buffers.push_back(std::move(buffer));
  }
  return input;
}

}  // namespace

Result<TRITONBACKEND_Request*> open_request(const std::shared_ptr<HostedCall>& call) {
  std::vector<InputObject> inputs;
  for (const InputView& view : call->request.inputs) {
    OIP_ASSIGN(inputs.emplace_back(), copy_input(call->model, view));
  }
  TRITONBACKEND_Request* handle = nullptr;
  RequestObject& request =
      host().handles.add(&handle, RequestObject{{{}, call, std::make_shared<char>()}}, &call->model);
  request.leak_rule = "backend.released";
  request.description = call->label;
  call->voice = request.voice;
  for (InputObject& input : inputs) {
    void* unused = nullptr;
    request.inputs.push_back(&host().handles.add(&unused, std::move(input), &request));
  }
  // As in Triton: all if the client names none, and in the order of the alphabet.
  request.outputs = call->request.requested_outputs;
  for (const TensorSpec& output : call->model.spec.outputs) {
    if (call->request.requested_outputs.empty()) request.outputs.push_back(output.name);
  }
  std::ranges::sort(request.outputs);
  return handle;
}

void release_request(RequestObject& request) {
  for (InputObject* input : request.inputs) {
    const std::string text = fmt::format("input {} of {} was written after its release",
                                         cite(input->tensor.name), request.call->label);
    for (GuardedBuffer& buffer : input->buffers)
      host().retire(std::move(buffer), "backend.live-handles", text);
  }
  request.call->released = true;
  host().handles.remove(request);
}

Status accept_response(HostedCall& call, std::optional<Result<ModelResponse>> response, bool final) {
  const bool decoupled = call.model.spec.decoupled;
  if (!response && !final) return {};
  if (call.finished)
    return host().breach("backend.answered-once", call.label + " was answered after its final response");
  // It has been reported as never answered.
  if (!call.open) return unavailable("the response is too late");
  call.finished = final;
  if (response && ++call.responses > 1 && !decoupled) {
    call.last = host().breach("backend.answered-once",
                              call.label + " got two responses, but the model is not decoupled");
  } else if (response && decoupled && !final) {
    call.request.respond(*std::move(response), false);
  } else if (response) {
    call.last = *std::move(response);
  } else if (call.responses == 0 && !decoupled) {
    call.last = host().breach("backend.answered", call.label + " got the final flag with no response");
  }
  return {};
}

void reclaim_request(HostedCall& call, TRITONBACKEND_Request* handle, const Status& error) {
  const std::string cause = fmt::format("by the backend, and again by the server since the batch returned {}",
                                        cite(error.message()));
  if (call.finished)
    static_cast<void>(
        host().breach("backend.answered-once", fmt::format("{} was answered {}", call.label, cause)));
  if (call.released)
    static_cast<void>(
        host().breach("backend.released-once", fmt::format("{} was released {}", call.label, cause)));
  if (!call.released) release_request(*host().handles.find<RequestObject>(handle));
  call.finished = true;
  call.last = error;
}

void close_call(HostedCall& call, std::unique_lock<std::mutex>& lock,
                std::chrono::steady_clock::time_point& deadline) {
  // A state may be updated after the response, but not after the release.
  const auto settled = [&] {
    return call.voice.expired() || (call.finished && (call.released || call.model.spec.states().empty()));
  };
  while (!settled()) {
    const std::size_t seen = call.responses;
    if (!host().on_call.wait_until(lock, deadline, [&] { return settled() || call.responses != seen; }))
      break;
    deadline = std::chrono::steady_clock::now() + host().settings.patience;
  }
  if (!call.finished)
    call.last = host().breach(
        "backend.answered",
        fmt::format("{} never got {}", call.label, call.responses == 0 ? "a response" : "the final flag"));
  Result<std::vector<PlacedTensor>> states = take_states(call);
  if (call.last.ok() && states.ok()) call.last->states = *std::move(states);
  call.open = false;
  call.request.respond(states.ok() ? std::exchange(call.last, ModelResponse()) : states.status(), true);
}

}  // namespace oipcheck
