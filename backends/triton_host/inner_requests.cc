#include "backends/triton_host/inner_requests.h"

#include "backends/models/model_server.h"
#include "backends/triton_host/api_table.h"

namespace oipcheck::backends {
namespace {

// Lets go of the host's mutex for as long as it lives.
class Unlocked {
 public:
  Unlocked() : call_(host().current_call) { host().mutex.unlock(); }
  Unlocked(const Unlocked&) = delete;
  Unlocked& operator=(const Unlocked&) = delete;
  ~Unlocked() {
    host().mutex.lock();
    host().current_call = call_;
  }

 private:
  std::string_view call_;
};

Status call_back(std::string_view name, const std::function<TRITONSERVER_Error*()>& function) {
  const Unlocked unlocked;
  return host().enter(name, function);
}

// This is all that is needed of a request once it has been sent, since the backend may then delete it.
struct SentRequest {
  ModelObject& sender;
  TRITONSERVER_InferenceRequest* handle;
  TRITONSERVER_InferenceRequestReleaseFn_t on_release;
  void* release_data;
  ResponseReceiver receiver;
  bool is_decoupled = false;
  std::deque<std::string> input_bytes;
};

Status add_inner_output(const SentRequest& sent, const PlacedTensor& tensor, InnerResponseObject& response) {
  Device& device = sent.sender.backend.resources.device;
  OIP_ASSIGN(const Tensor fetched, fetch(device, tensor.view()));
  const Allocator& allocator = sent.receiver.allocator;
  void* buffer = nullptr;
  void* buffer_data = nullptr;
  TRITONSERVER_MemoryType type = TRITONSERVER_MEMORY_CPU;
  std::int64_t gpu = 0;
  OIP_TRY(call_back("its allocator", [&] {
    return allocator.allocate(allocator.self, tensor.name.c_str(), fetched.bytes.size(), type, gpu,
                              sent.receiver.allocator_data, &buffer, &buffer_data, &type, &gpu);
  }));
  const View granted{static_cast<char*>(buffer), fetched.bytes.size(), location_in(type, gpu)};
  response.outputs.push_back({tensor.name, tensor.datatype, tensor.shape, granted, buffer_data});
  // An allocator may give no buffer for an output that it does not want.
  return buffer == nullptr ? Status() : copy_now(device, view_of(fetched.bytes), granted);
}

TRITONSERVER_InferenceResponse* make_inner_response(const SentRequest& sent,
                                                    const Result<ModelResponse>& result) {
  const Allocator& allocator = sent.receiver.allocator;
  InnerResponseObject response{{}, allocator, result.status()};
  if (result.ok() && allocator.start != nullptr)
    response.status = call_back(
        "its allocator", [&] { return allocator.start(allocator.self, sent.receiver.allocator_data); });
  for (std::size_t i = 0; response.status.ok() && i < result->outputs.size(); ++i)
    response.status = add_inner_output(sent, result->outputs[i], response);
  TRITONSERVER_InferenceResponse* handle = nullptr;
  host().current_call = "TRITONSERVER_ServerInferAsync";
  add_to_give_back(&handle, std::move(response), "a response", &sent.sender);
  return handle;
}

// This holds the responses that the engine has given, until the request's own thread takes them.
class Inbox {
 public:
  struct Delivery {
    Result<ModelResponse> result;
    bool final = false;
    std::shared_ptr<void> clock_hold;  // Simulated time stands still until the backend has it.
  };

  void put(Delivery delivery) {
    const std::scoped_lock lock(mutex_);
    deliveries_.push_back(std::move(delivery));
    on_put_.notify_one();
  }

  Delivery take() {
    std::unique_lock lock(mutex_);
    on_put_.wait(lock, [this] { return !deliveries_.empty(); });
    Delivery first = std::move(deliveries_.front());
    deliveries_.pop_front();
    return first;
  }

 private:
  std::mutex mutex_;
  std::condition_variable on_put_;
  std::deque<Delivery> deliveries_;
};

void deliver(const SentRequest& sent, Inbox::Delivery& delivery) {
  const Result<ModelResponse>& result = delivery.result;
  const bool final = delivery.final;
  const std::scoped_lock lock(host().mutex);
  if (result.ok() && result->made_up) sent.sender.has_used_made_up_outputs = true;
  if (final) --sent.sender.open_inner_requests;
  sent.sender.update_clock_hold();
  delivery.clock_hold.reset();
  const bool is_only_the_flag = final && sent.is_decoupled && result.ok() && result->outputs.empty();
  TRITONSERVER_InferenceResponse* const response =
      is_only_the_flag ? nullptr : make_inner_response(sent, result);
  static_cast<void>(call_back("its callback for a response", [&] {
    if (final && sent.on_release != nullptr)
      sent.on_release(sent.handle, TRITONSERVER_REQUEST_RELEASE_ALL, sent.release_data);
    sent.receiver.on_response(response, final ? TRITONSERVER_RESPONSE_COMPLETE_FINAL : 0, sent.receiver.data);
    return nullptr;
  }));
}

}  // namespace

Result<std::shared_ptr<const ModelSpec>> find_other_model(const ModelObject& asker, const std::string& model,
                                                          const std::string& version) {
  // The engine would load a model again that asks about itself while it loads.
  if (model == asker.spec.name && (version.empty() || version == asker.spec.version))
    return std::make_shared<const ModelSpec>(asker.spec);
  const Unlocked unlocked;
  return asker.backend.resources.server->find_spec(model, version);
}

Status send_inner_request(InnerRequestObject& request) {
  if (request.receiver.on_response == nullptr)
    return invalid_argument("the request has no response callback");
  ModelObject& sender = request.sender;
  const ModelResources& resources = sender.backend.resources;
  OIP_ASSIGN(const auto spec, find_other_model(sender, request.model, request.version));
  const auto sent = std::make_shared<SentRequest>(
      sender, Handles::handle_of<TRITONSERVER_InferenceRequest>(request), request.on_release,
      request.release_data, request.receiver, spec->decoupled);
  request.cancellation = {};
  ModelCall call{request.model,
                 request.version,
                 request.id,
                 request.parameters,
                 {},
                 request.outputs,
                 true,
                 request.cancellation.get_token()};
  for (const InputView& input : request.inputs) {
    std::string& bytes = sent->input_bytes.emplace_back(input.size_bytes(), '\0');
    std::size_t offset = 0;
    for (const ConstView part : input.buffers) {
      OIP_TRY(copy_now(resources.device, part, writable_view_of(bytes).subview(offset, part.size)));
      offset += part.size;
    }
    OIP_TRY(check_layout(input.datatype, input.shape, bytes).within("input " + cite(input.name)));
    call.inputs.push_back({input.name, input.datatype, input.shape, {view_of(bytes)}});
  }
  // Each request has a thread for its callbacks, since one of those may wait for another request.
  const auto inbox = std::make_shared<Inbox>();
  call.respond = [inbox, thread = sender.thread](Result<ModelResponse> response, bool final) {
    inbox->put({std::move(response), final, thread->hold_clock()});
  };
  const auto deliver_all = [sent, inbox] {
    for (bool is_over = false; !is_over;) {
      Inbox::Delivery delivery = inbox->take();
      deliver(*sent, delivery);
      is_over = delivery.final;
    }
  };
  std::erase_if(sender.inner_threads, [](const InnerThread& any) {
    return any.ending.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
  });
  sender.inner_threads.push_back({request.cancellation, std::async(std::launch::async, deliver_all)});
  // The clock is to stand still until the request is in its queue.
  const std::shared_ptr<void> arriving = sender.thread->hold_clock();
  ++sender.open_inner_requests;
  sender.update_clock_hold();
  const Unlocked unlocked;
  resources.server->call(std::move(call));
  return {};
}

void cancel_inner_request(const InnerRequestObject& request) {
  std::stop_source source = request.cancellation;
  const Unlocked unlocked;
  source.request_stop();
}

void end_inner_requests(ModelObject& sender) {
  // A callback may send another request.
  while (!sender.inner_threads.empty()) {
    std::vector<InnerThread> threads = std::exchange(sender.inner_threads, {});
    const Unlocked unlocked;
    for (InnerThread& each : threads) each.cancellation.request_stop();
    threads.clear();
  }
}

void delete_inner_response(InnerResponseObject& response) {
  const std::shared_ptr<HostObject> kept = host().handles.remove(response);
  for (const InnerOutput& output : response.outputs) {
    if (output.buffer.data == nullptr) continue;
    // Triton only logs such an error.
    static_cast<void>(call_back("its allocator", [&] {
      const Location location = output.buffer.location;
      return response.allocator.release(response.allocator.self, output.buffer.data, output.buffer_data,
                                        output.buffer.size,
                                        static_cast<TRITONSERVER_MemoryType>(location.type), location.gpu);
    }));
  }
}

}  // namespace oipcheck::backends
