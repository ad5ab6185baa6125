#include "backends/triton_host/calls.h"

#include "backends/models/model_file.h"
#include "backends/triton_host/cuda_watch.h"
#include "backends/triton_host/produced.h"

namespace oipcheck::backends {
namespace {

Result<InputObject> copy_input(const HostedCall& call, const InputView& view) {
  const ModelObject& model = call.model;
  InputObject input{{}, {view.name, view.datatype, view.shape}};
  if (const TensorSpec* declared = find_named(model.spec.inputs, view.name);
      declared != nullptr && declared->reshape) {
    OIP_ASSIGN(input.tensor.shape, reshaped(view.shape, model.spec.shape_of(*declared),
                                            model.spec.full_shape(*declared->reshape)));
  }
  Device& device = model.backend.resources.device;
  for (const ConstView& part : view.buffers) {
    // As in Triton, an empty part is no buffer.
    if (part.size == 0) continue;
    // Inputs get another poison than outputs, so that a copy from past an input's end does not look
    // unwritten.
    OIP_ASSIGN(GuardedBuffer buffer,
               GuardedBuffer::make(device, std::bind_front(&Device::allocate, &device, part.location),
                                   part.size, host().settings.poison_round + 1));
    OIP_TRY(copy_now(device, part, buffer.view()));
    OIP_ASSIGN(const GuardedBuffer::Reading reading, buffer.read());
    input.tensor.bytes += reading.bytes;
    buffer.lend(host().cuda, fmt::format("input {} of {}", cite(view.name), call.label));
    input.buffers.push_back(std::move(buffer));
  }
  return input;
}

void check_untouched(const InputObject& input, const std::string& label) {
  std::string bytes;
  std::optional<std::string> overrun;
  for (const GuardedBuffer& buffer : input.buffers) {
    const Result<GuardedBuffer::Reading> reading = buffer.read();
    if (!reading.ok()) return;
    bytes += reading->bytes;
    if (!overrun) overrun = reading->overrun;
  }
  if (!overrun && bytes == input.tensor.bytes) return;
  static_cast<void>(host().breach("backend.buffer-bounds", fmt::format("a write went {} input {} of {}",
                                                                       overrun ? *overrun + " of" : "into",
                                                                       cite(input.tensor.name), label)));
}

void send_final_response(HostedCall& call) {
  Result<std::vector<PlacedTensor>> states = take_states(call);
  const Status status = states.status();
  if (call.last.ok() && status.ok()) call.last->states = *std::move(states);
  call.open = false;
  call.request.respond(status.ok() ? std::exchange(call.last, ModelResponse()) : status, true);
}

}  // namespace

std::shared_ptr<HostedCall> call_for(ModelObject& model, ModelRequest request, std::string label) {
  const auto waiting = model.rescheduled.extract(request.serial);
  if (!waiting) return std::make_shared<HostedCall>(model, std::move(request), std::move(label));
  HostedCall& call = *waiting.mapped();
  call.request = std::move(request);
  call.label = std::move(label);
  call.open = true;
  call.rescheduled = false;
  for (Result<ModelResponse>& response : std::exchange(call.early_responses, {}))
    call.request.respond(std::move(response), false);
  if (call.finished) {
    send_final_response(call);
    return nullptr;
  }
  call.released = false;
  return waiting.mapped();
}

Result<TRITONBACKEND_Request*> open_request(const std::shared_ptr<HostedCall>& call) {
  std::vector<InputObject> inputs;
  for (const InputView& view : call->request.inputs) {
    OIP_ASSIGN(inputs.emplace_back(), copy_input(*call, view));
  }
  TRITONBACKEND_Request* handle = nullptr;
  std::shared_ptr<void> voice = call->voice.lock();
  if (!voice) voice = std::make_shared<char>();
  RequestObject& request =
      host().handles.add(&handle, RequestObject{{{}, call, std::move(voice)}}, &call->model);
  call->voice = request.voice;
  ++call->model.unreleased;
  for (InputObject& input : inputs) {
    void* unused = nullptr;
    request.inputs.push_back(&host().handles.add(&unused, std::move(input), &request));
  }
  // As in Triton, the backend is asked for all outputs if the client names none, and in alphabetical order.
  request.outputs = call->request.requested_outputs;
  for (const TensorSpec& output : call->model.spec.outputs) {
    if (call->request.requested_outputs.empty()) request.outputs.push_back(output.name);
  }
  std::ranges::sort(request.outputs);
  return handle;
}

void release_request(RequestObject& request) {
  for (InputObject* input : request.inputs) {
    for (GuardedBuffer& buffer : input->buffers)
      static_cast<void>(end_loan(buffer, CudaMisuse::kUnfinishedWork, "was released"));
    check_untouched(*input, request.call->label);
    const std::string text = fmt::format("input {} of {} was written after its release",
                                         cite(input->tensor.name), request.call->label);
    for (GuardedBuffer& buffer : input->buffers)
      host().retire(std::move(buffer), "backend.live-handles", text);
  }
  request.call->released = true;
  --request.call->model.unreleased;
  host().handles.remove(request);
}

Status accept_response(HostedCall& call, std::optional<Result<ModelResponse>> response, bool final) {
  const bool decoupled = call.model.spec.decoupled;
  if (!response && !final) return {};
  if (call.finished)
    return host().breach("backend.answered-once", call.label + " was answered after its final response");
  // The request has been reported as never answered.
  if (!call.open && !call.rescheduled) return unavailable("the response is too late");
  if (response && response->ok()) (*response)->made_up = call.model.has_used_made_up_outputs;
  call.finished = final;
  if (response && ++call.responses > 1 && !decoupled) {
    call.last = host().breach("backend.answered-once",
                              call.label + " got two responses, but the model is not decoupled");
  } else if (response && decoupled && !final && !call.open) {
    call.early_responses.push_back(*std::move(response));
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

void close_call(const std::shared_ptr<HostedCall>& kept, std::unique_lock<std::mutex>& lock,
                std::chrono::steady_clock::time_point& deadline) {
  HostedCall& call = *kept;
  // A state may be updated after the response, but not after the release.
  const auto settled = [&] {
    return call.voice.expired() || call.rescheduled ||
           (call.finished && (call.released || call.model.spec.states().empty()));
  };
  while (!settled()) {
    const std::size_t seen = call.responses;
    if (!host().on_call.wait_until(lock, deadline, [&] { return settled() || call.responses != seen; }))
      break;
    if (host().settings.responses_renew_patience)
      deadline = std::chrono::steady_clock::now() + host().settings.patience;
    if (std::chrono::steady_clock::now() >= deadline) break;
  }
  if (call.rescheduled && !call.finished && !call.updated_states.empty()) {
    Result<std::vector<PlacedTensor>> states = take_states(call);
    const Status status = states.ok() ? call.request.keep_states(*std::move(states)) : states.status();
    call.finished = !status.ok();
    if (call.finished) call.last = status;
  }
  if (call.rescheduled && !call.finished) {
    call.open = false;
    call.model.rescheduled[call.request.serial] = kept;
    call.request.release(Release::kReschedule);
    return;
  }
  if (!call.finished)
    call.last = host().breach(
        "backend.answered",
        fmt::format("{} never got {}", call.label, call.responses == 0 ? "a response" : "the final flag"));
  call.rescheduled = false;
  send_final_response(call);
}

}  // namespace oipcheck::backends
