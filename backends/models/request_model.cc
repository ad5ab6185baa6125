#include "backends/models/request_model.h"

#include "backends/models/batch_inputs.h"

namespace oipcheck::backends {
namespace {

class FunctionOfRequest final : public RequestModel {
 public:
  FunctionOfRequest(ModelSpec spec, RequestFunction function, ModelResources resources)
      : RequestModel(std::move(spec), std::move(resources)), function_(function) {}

 private:
  Answer answer(const InferRequest& request, const ModelRequest& given) override {
    return {function_(spec(), request, given.rows)};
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

// Sends each response of one request when it is due. It works on the instance's thread, and its tasks keep it
// alive.
class RequestModel::PacedStream : public std::enable_shared_from_this<PacedStream> {
 public:
  PacedStream(const RequestModel& model, ModelRequest request, Answer answer)
      : model_(model),
        thread_(model.resources_.thread),
        request_(std::move(request)),
        answer_(std::move(answer)),
        due_(thread_->now()) {}

  void start() {
    // The next step of a sequence must wait for this one's state.
    if (!model_.spec_.sequence) request_.release(Release::kForGood);
    on_cancellation_.emplace(request_.cancellation, [weak = weak_from_this(), thread = thread_] {
      thread->post([weak] {
        if (const auto self = weak.lock())
          self->end(unavailable("the request was cancelled").because(Cause::kCancelled));
      });
    });
    await_next();
  }

 private:
  void await_next() {
    next_ = answer_.paced();
    if (!next_) return end(model_.send_all_but_the_final(request_, answer_));
    // Each time counts from when the last one was due, so that lateness does not add up.
    due_ += next_->takes;
    thread_->post([self = shared_from_this()] { self->send_next(); },
                  std::max(due_ - thread_->now(), Duration(0)));
  }

  void send_next() {
    if (has_ended_) return;
    Result<ModelResponse> response = model_.deliver(request_, next_->response, answer_);
    if (!response.ok()) return end(response.status());
    request_.respond(std::move(response), false);
    await_next();
  }

  void end(Result<ModelResponse> last) {
    if (std::exchange(has_ended_, true)) return;
    request_.respond(std::move(last), true);
    // The task for the next response may keep this object for a long time yet.
    request_ = {};
    answer_ = {};
    next_.reset();
  }

  const RequestModel& model_;
  const std::shared_ptr<InstanceThread> thread_;
  ModelRequest request_;
  Answer answer_;
  Duration due_;
  std::optional<PacedResponse> next_;
  bool has_ended_ = false;
  std::optional<std::stop_callback<std::function<void()>>> on_cancellation_;
};

// The requests of a batch run together, so it takes as long as the slowest.
void RequestModel::execute(std::vector<ModelRequest> batch) {
  const std::vector<Tensor> batch_inputs = derive_batch_inputs(spec_, batch);
  std::vector<Answer> answers;
  Duration takes(0);
  for (const ModelRequest& request : batch)
    takes = std::max(takes, answers.emplace_back(answer_to(request, batch_inputs)).takes);
  auto send = [this, batch = std::move(batch), answers = std::move(answers)] {
    for (std::size_t i = 0; i < batch.size(); ++i) {
      if (answers[i].paced) {
        std::make_shared<PacedStream>(*this, batch[i], answers[i])->start();
      } else {
        batch[i].respond(send_all_but_the_final(batch[i], answers[i]), true);
      }
    }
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
  return answer(*fetched, request);
}

// Returns the final response, which from a decoupled model has no outputs.
Result<ModelResponse> RequestModel::send_all_but_the_final(const ModelRequest& request,
                                                           const Answer& answer) const {
  ModelResponse last{.from_a_stub = answer.from_a_stub};
  for (const Result<InferResponse>& response : answer.responses) {
    OIP_ASSIGN(ModelResponse delivered, deliver(request, response, answer));
    if (spec_.decoupled) {
      request.respond(std::move(delivered), false);
    } else {
      last = std::move(delivered);
    }
  }
  OIP_ASSIGN(last.states, unchanged_states(spec_, request, resources_.device));
  return last;
}

Result<ModelResponse> RequestModel::deliver(const ModelRequest& request,
                                            const Result<InferResponse>& response,
                                            const Answer& answer) const {
  OIP_TRY(response.status());
  ModelResponse delivered{.parameters = response->parameters, .from_a_stub = answer.from_a_stub};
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
