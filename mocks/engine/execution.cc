#include "mocks/engine/execution.h"

#include <atomic>
#include <list>

#include "backends/models/model_file.h"
#include "backends/models/model_server.h"
#include "backends/tensor/extensions.h"
#include "mocks/engine/admission.h"
#include "mocks/engine/classification.h"

namespace oipcheck::mocks {
namespace {

Status check_produced(const backends::PlacedTensor& tensor, DataType datatype, const Shape& shape) {
  if (tensor.datatype == datatype && matches(shape, tensor.shape)) return {};
  return internal_error("the model produced {} as {} {}, but its configuration says {} {}", cite(tensor.name),
                        name_of(tensor.datatype), format_shape(tensor.shape), name_of(datatype),
                        format_shape(shape));
}

// This holds one job while the model has it. Its events are about this job alone.
class RunningJob {
 public:
  RunningJob(const backends::ModelSpec& spec, const backends::ModelResources& resources, Job job,
             BatchEvents events)
      : spec_(spec), resources_(resources), job_(std::move(job)), events_(std::move(events)) {}

  Result<backends::ModelRequest> prepare() {
    backends::ModelRequest request{
        .id = job_.request.id, .parameters = job_.request.parameters, .rows = job_.rows};
    if (job_.inner) {
      for (const Tensor& input : job_.request.inputs)
        request.inputs.push_back(*find_named(job_.inner->inputs, input.name));
    } else {
      OIP_ASSIGN(request.inputs, place_inputs());
    }
    if (job_.state) {
      OIP_ASSIGN(previous_state_, current_state());
      for (const backends::PlacedTensor& state : *previous_state_)
        request.inputs.push_back({state.name, state.datatype, state.shape, {state.buffer.view()}});
    }
    for (const Tensor& control : job_.controls)
      request.inputs.push_back(
          {control.name, control.datatype, control.shape, {backends::view_of(control.bytes)}});
    for (const RequestedOutput& output : job_.request.outputs)
      request.requested_outputs.push_back(output.name);
    request.allocate = [this](const backends::BufferRequest& buffer) {
      return resources_.output_device.allocate(location_for(buffer), buffer.size_bytes);
    };
    request.respond = [this](Result<backends::ModelResponse> response, bool final) {
      respond(std::move(response), final);
    };
    request.cancellation = job_.cancellation;
    request.release_inputs = [this] { input_buffers_.clear(); };
    request.release = std::bind_front(&RunningJob::release, this);
    request.keep_states = std::bind_front(&RunningJob::keep_state, this);
    request.serial = job_.serial;
    request.caller = job_.client;
    return request;
  }

  void respond(Result<backends::ModelResponse> response, bool final) {
    if (pass_on(std::move(response), final)) finish();
  }

 private:
  backends::Location location_for(const backends::BufferRequest& buffer) const {
    if (buffer.role == backends::BufferRole::kState) return spec_.memory.state;
    return job_.inner ? buffer.preferred : job_.memory.outputs.of(buffer.name);
  }

  void release(backends::Release how) {
    if (how == backends::Release::kForGood) {
      if (!is_released_.exchange(true)) events_.on_released();
      return;
    }
    std::unique_lock lock(mutex_);
    if (answered_) return;
    Status queued = prepare_next_iteration(spec_, job_);
    if (queued.ok()) queued = events_.requeue(job_);
    if (!queued.ok()) job_.done(queued);
    answered_ = true;
    lock.unlock();
    finish();
  }

  void finish() {
    if (!is_released_.exchange(true)) events_.on_released();
    // This object may be gone as soon as the batch has heard of its last answer.
    std::exchange(events_.on_answered, {})();
  }

  // Returns whether this response has answered the job. Unless the model is decoupled, a call has room for
  // one response only.
  bool pass_on(Result<backends::ModelResponse> response, bool final) {
    const std::scoped_lock lock(mutex_);
    if (answered_) return false;
    if (!final && spec_.decoupled) {
      job_.more(response.ok() ? response_from(*response) : response.status());
      return false;
    }
    if (!final) {
      streamed_ = true;
      return false;
    }
    if (streamed_) response = internal_error("the model sent several responses to one request");
    // A statement of its own, so that the model's buffers are freed before the reply is encoded.
    Result<InferResponse> completed = response.ok() ? complete(*std::move(response)) : response.status();
    job_.done(std::move(completed));
    answered_ = true;
    return true;
  }

  Result<std::vector<backends::InputView>> place_inputs() {
    // A request that is rescheduled needs its inputs again.
    const bool is_iterative = spec_.sequence && spec_.sequence->iterative;
    std::vector<backends::InputView> views;
    std::vector<std::pair<std::string, backends::Location>> pieces;
    for (Tensor& given : job_.request.inputs) {
      Tensor input = is_iterative ? given : std::move(given);
      const backends::InputParts& parts = job_.memory.inputs.of(input.name);
      const auto sizes = backends::part_sizes(parts, input.bytes.size());
      if (!sizes.ok())
        return internal_error("cannot place input {}: {}", cite(input.name), sizes.status().message());
      for (std::size_t i = 0, offset = 0; i < parts.size(); offset += (*sizes)[i++]) {
        std::string bytes =
            parts.size() == 1 ? std::exchange(input.bytes, {}) : input.bytes.substr(offset, (*sizes)[i]);
        pieces.emplace_back(std::move(bytes), parts[i].location);
      }
      views.push_back({std::move(input.name),
                       input.datatype,
                       std::move(input.shape),
                       std::vector<backends::ConstView>(parts.size()),
                       {std::move(input.parameters), input.packed}});
    }
    OIP_ASSIGN(input_buffers_, backends::place_all(resources_.device, std::move(pieces)));
    auto next = input_buffers_.begin();
    for (backends::InputView& view : views) {
      for (backends::ConstView& buffer : view.buffers) buffer = (next++)->view();
    }
    return views;
  }

  Result<SequenceState::Snapshot> current_state() const {
    if (SequenceState::Snapshot kept = job_.state->get()) return kept;
    std::vector<backends::PlacedTensor> first;
    for (const backends::StateSpec& state : spec_.states()) {
      Tensor tensor{state.input_name, state.datatype, spec_.full_shape(state.initial_dims, 1)};
      OIP_ASSIGN(const std::size_t size, min_byte_size(tensor.datatype, tensor.shape));
      tensor.bytes = state.initial_bytes ? *state.initial_bytes : std::string(size, '\0');
      OIP_ASSIGN(first.emplace_back(),
                 backends::place(resources_.device, std::move(tensor), spec_.memory.state));
    }
    return std::make_shared<const std::vector<backends::PlacedTensor>>(std::move(first));
  }

  Result<InferResponse> complete(backends::ModelResponse produced) {
    OIP_ASSIGN(InferResponse response, response_from(produced));
    if (job_.state) OIP_TRY(keep_state(std::move(produced.states)));
    return response;
  }

  Result<InferResponse> response_from(backends::ModelResponse& produced) const {
    InferResponse response{spec_.name, spec_.version, job_.request.id, produced.parameters};
    response.made_up = produced.made_up || (!produced.from_a_stub && backends::makes_up_outputs(spec_));
    OIP_TRY(check_outputs(produced.outputs));
    if (job_.inner) job_.inner->outputs = std::exchange(produced.outputs, {});
    OIP_ASSIGN(response.outputs, backends::fetch_all(resources_.device, produced.outputs));
    for (Tensor& output : response.outputs) {
      if (const auto tags = produced.tags.find(output.name); tags != produced.tags.end())
        tags->second.put_on(output);
      OIP_ASSIGN(output, as_requested(std::move(output)));
    }
    return response;
  }

  Result<Tensor> as_requested(Tensor output) const {
    const RequestedOutput* wanted = find_named(job_.request.outputs, output.name);
    const std::uint64_t count = wanted == nullptr ? 0 : *count_parameter(wanted->parameters, kClassCount);
    if (count == 0) return output;
    const backends::TensorSpec* declared = find_named(spec_.outputs, output.name);
    const bool has_rows = spec_.batched() && !output.shape.empty() && output.shape[0] == job_.rows;
    std::span<const std::string> labels;
    if (declared != nullptr && declared->labels) labels = *declared->labels;
    return classify(output, has_rows, count, labels);
  }

  Status check_outputs(const std::vector<backends::PlacedTensor>& outputs) const {
    for (const backends::TensorSpec& declared : spec_.outputs) {
      const backends::PlacedTensor* output = find_named(outputs, declared.name);
      if (output == nullptr) continue;
      const Shape shape = declared.any_rank ? output->shape : spec_.shape_of(declared, job_.rows);
      Status status = check_produced(*output, declared.datatype, shape);
      if (status.ok()) continue;
      if (!spec_.lenient) return status;
      using Harm = backends::Breach::Harm;
      const Harm harm = output->datatype == declared.datatype ? Harm::kNone : Harm::kMisled;
      resources_.server->report({spec_.name, "backend.output-config", status.message(), harm});
    }
    if (spec_.decoupled) return {};
    if (spec_.lenient && !spec_.outputs.empty()) {
      report_missing_outputs(outputs);
      return {};
    }
    // Only now can a name be checked for a model that declares none.
    for (const RequestedOutput& wanted : job_.request.outputs) {
      if (find_named(outputs, wanted.name) != nullptr) continue;
      return {spec_.outputs.empty() ? Code::kInvalidArgument : Code::kInternal,
              "the model produced no output " + cite(wanted.name)};
    }
    return {};
  }

  void report_missing_outputs(const std::vector<backends::PlacedTensor>& outputs) const {
    // An output may be left out because its input was.
    if (std::ranges::any_of(spec_.inputs, &backends::TensorSpec::optional)) return;
    const std::vector<RequestedOutput>& named = job_.request.outputs;
    for (const backends::TensorSpec& declared : spec_.outputs) {
      const bool is_wanted = named.empty() || find_named(named, declared.name) != nullptr;
      if (is_wanted && find_named(outputs, declared.name) == nullptr)
        resources_.server->report(
            {spec_.name, "backend.all-outputs", "the model produced no output " + cite(declared.name)});
    }
  }

  Status keep_state(std::vector<backends::PlacedTensor> produced) {
    std::vector<backends::PlacedTensor> next;
    for (const backends::StateSpec& declared : spec_.states()) {
      backends::PlacedTensor* state = find_named(produced, declared.output_name);
      if (state == nullptr)
        return internal_error("the model produced no state {}", cite(declared.output_name));
      OIP_TRY(check_produced(*state, declared.datatype, spec_.full_shape(declared.dims, 1)));
      next.push_back(std::move(*state));
    }
    for (std::size_t i = 0; i < next.size(); ++i) next[i].name = spec_.states()[i].input_name;
    job_.state->set(std::make_shared<const std::vector<backends::PlacedTensor>>(std::move(next)));
    return {};
  }

  const backends::ModelSpec& spec_;
  const backends::ModelResources& resources_;
  Job job_;
  BatchEvents events_;
  std::atomic<bool> is_released_ = false;
  std::vector<backends::Buffer> input_buffers_;
  SequenceState::Snapshot previous_state_;
  std::mutex mutex_;
  bool streamed_ = false;
  bool answered_ = false;
};

class BatchExecution final : public Execution {
 public:
  BatchExecution(const backends::ModelSpec& spec, const backends::ModelResources& resources,
                 std::vector<Job> jobs, BatchEvents events)
      : unreleased_count_(jobs.size()), unanswered_count_(jobs.size()), events_(std::move(events)) {
    const BatchEvents of_each_job{[this] { count_answer(); }, [this] { count_release(); }, events_.requeue};
    for (Job& job : jobs) jobs_.emplace_back(spec, resources, std::move(job), of_each_job);
  }

  void start(backends::Model& model) {
    try {
      std::vector<backends::ModelRequest> batch;
      for (RunningJob& job : jobs_) {
        if (auto request = job.prepare(); request.ok()) {
          batch.push_back(*std::move(request));
        } else {
          job.respond(request.status(), true);
        }
      }
      if (!batch.empty()) model.execute(std::move(batch));
    } catch (const std::exception& error) {
      for (RunningJob& job : jobs_) job.respond(internal_error("the model failed: {}", error.what()), true);
    }
  }

 private:
  void count_release() {
    if (--unreleased_count_ == 0) events_.on_released();
  }

  void count_answer() {
    if (--unanswered_count_ == 0) std::exchange(events_.on_answered, {})();
  }

  std::list<RunningJob> jobs_;
  std::atomic<std::size_t> unreleased_count_;
  std::atomic<std::size_t> unanswered_count_;
  BatchEvents events_;
};

}  // namespace

std::unique_ptr<Execution> execute_batch(const backends::ModelSpec& spec, backends::Model& model,
                                         const backends::ModelResources& resources, std::vector<Job> jobs,
                                         BatchEvents events) {
  auto execution = std::make_unique<BatchExecution>(spec, resources, std::move(jobs), std::move(events));
  if (spec.execute_delay > backends::Duration(0)) {
    resources.thread->post([delayed = execution.get(), &model] { delayed->start(model); },
                           spec.execute_delay);
  } else {
    execution->start(model);
  }
  return execution;
}

}  // namespace oipcheck::mocks
