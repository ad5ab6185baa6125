#include "backends/triton_host/produced.h"

#include "backends/models/model_file.h"
#include "backends/triton_host/api_table.h"
#include "backends/triton_host/cuda_watch.h"

namespace oipcheck::backends {
namespace {

std::string title_of(const ProducedObject& produced) {
  return fmt::format("{} {} of {}", produced.role == BufferRole::kState ? "state" : "output",
                     cite(produced.tensor.name), produced.call->label);
}

std::optional<TensorSpec> declaration_of(const ProducedObject& produced) {
  const ModelSpec& spec = produced.call->model.spec;
  if (produced.role == BufferRole::kState) {
    const auto state = std::ranges::find(spec.states(), produced.tensor.name, &StateSpec::output_name);
    return TensorSpec{state->output_name, state->datatype, state->dims};
  }
  const TensorSpec* output = find_named(spec.outputs, produced.tensor.name);
  return output == nullptr ? std::nullopt : std::optional(*output);
}

// Returns the shape that the client is to see.
Result<Shape> check_against_config(const ProducedObject& produced) {
  const Tensor& tensor = produced.tensor;
  const std::optional<TensorSpec> declared = declaration_of(produced);
  const ModelSpec& spec = produced.call->model.spec;
  const std::int64_t rows = produced.call->request.rows;
  const DataType datatype = declared ? declared->datatype : tensor.datatype;
  Shape shape(tensor.shape.size(), kAnySize);
  if (declared && declared->reshape) {
    shape = spec.full_shape(*declared->reshape, rows);
  } else if (declared) {
    shape = spec.shape_of(*declared, rows);
  }
  if (tensor.datatype != datatype || !matches(shape, tensor.shape) || !element_count(tensor.shape).ok())
    return host().breach("backend.output-config",
                         fmt::format("{} is {} {}, but the configuration calls for {} {}", title_of(produced),
                                     name_of(tensor.datatype), format_shape(tensor.shape), name_of(datatype),
                                     format_shape(shape)));
  if (!declared || !declared->reshape) return tensor.shape;
  return reshaped(tensor.shape, shape, spec.shape_of(*declared, rows));
}

Result<GuardedBuffer::Reading> take_back(ProducedObject& produced) {
  if (!produced.buffer) return GuardedBuffer::Reading();
  const Status finished = end_loan(*produced.buffer, CudaMisuse::kUnfinishedWork,
                                   produced.role == BufferRole::kState ? "was updated" : "was sent");
  OIP_ASSIGN(GuardedBuffer::Reading reading, produced.buffer->read());
  host().retire(*std::exchange(produced.buffer, std::nullopt), "backend.no-late-write",
                title_of(produced) + " was written after it was handed over");
  OIP_TRY(finished);
  if (!reading.overrun) return reading;
  return host().breach("backend.buffer-bounds",
                       fmt::format("a write went {} of {}, which has {}", *reading.overrun,
                                   title_of(produced), count_of(reading.bytes.size(), "byte")));
}

// A byte that comes from CUDA memory which nothing has written is as good as unwritten.
void add_cuda_poison(GuardedBuffer::Reading& reading) {
  const char poison = cuda_poison();
  for (std::size_t offset = 0; offset < reading.bytes.size(); ++offset) {
    if (reading.bytes[offset] == poison) reading.poisoned.push_back(offset);
  }
  std::ranges::sort(reading.poisoned);
}

Result<PlacedTensor> take_checked(ProducedObject& produced, Location location) {
  ModelObject& model = produced.call->model;
  OIP_ASSIGN(GuardedBuffer::Reading reading, take_back(produced));
  OIP_ASSIGN(Shape shape, check_against_config(produced));
  const DataType datatype = produced.tensor.datatype;
  const auto wrong_size = [&](const Status& status) {
    if (status.ok()) return status;
    return host().breach("backend.output-size", status.within(title_of(produced)).message());
  };
  if (datatype != DataType::kBytes)
    OIP_TRY(wrong_size(check_byte_size(datatype, shape, reading.bytes.size())));
  const std::string unwritten = fmt::format("{} has {}, and not all were written", title_of(produced),
                                            count_of(reading.bytes.size(), "byte"));
  if (reading.surely_unwritten)
    return host().breach("backend.output-written",
                         fmt::format("{}: see offset {}", unwritten, *reading.surely_unwritten));
  ++model.outputs_sent;
  if (host().cuda != nullptr && model.spec.file->facts().uses_cuda) add_cuda_poison(reading);
  if (!reading.poisoned.empty())
    host().emit({HostEvent::Kind::kSuspect, fmt::format("{} {}", model.spec.name, model.outputs_sent),
                 unwritten, std::move(reading.poisoned)});
  OIP_TRY(wrong_size(check_layout(datatype, shape, reading.bytes)));
  return place(model.backend.resources.device,
               {produced.tensor.name, datatype, std::move(shape), std::move(reading.bytes)}, location);
}

}  // namespace

Status grant_buffer(ProducedObject& produced, void** buffer, std::uint64_t size,
                    TRITONSERVER_MemoryType* type, std::int64_t* device) {
  *buffer = nullptr;
  OIP_TRY(host().injected_fault());
  if (produced.buffer && produced.role == BufferRole::kOutput)
    return invalid_argument("{} already has a buffer", title_of(produced));
  const HostedCall& call = *produced.call;
  const auto allocate = [&](std::size_t whole) {
    return call.open ? call.request.allocate({produced.role, produced.tensor.name, whole})
                     : allocate_cpu(whole);
  };
  if (!produced.buffer || produced.buffer->view().size != size) {
    if (produced.buffer)
      static_cast<void>(end_loan(*produced.buffer, CudaMisuse::kFreedInUse, "was given another size"));
    OIP_ASSIGN(produced.buffer, GuardedBuffer::make(call.model.backend.resources.device, allocate, size,
                                                    host().settings.poison_round));
    produced.buffer->lend(host().cuda, title_of(produced));
  }
  *buffer = size == 0 ? nullptr : produced.buffer->view().data;
  give_location(produced.buffer->view().location, type, device);
  return {};
}

Result<ModelResponse> take_outputs(ResponseObject& response, const Status& outcome) {
  ModelResponse taken{.parameters = response.parameters};
  Status status = outcome;
  for (ProducedObject* output : response.outputs) {
    Result<PlacedTensor> tensor = outcome.ok() ? take_checked(*output, kCpu) : take_back(*output).status();
    if (status.ok()) status = tensor.status();
    if (tensor.ok()) taken.outputs.push_back(*std::move(tensor));
  }
  if (!status.ok()) return status;
  const HostedCall& call = *response.call;
  for (const TensorSpec& output : call.model.spec.outputs) {
    if (!call.model.spec.decoupled && call.request.wants(output.name) &&
        find_named(taken.outputs, output.name) == nullptr)
      static_cast<void>(host().breach("backend.all-outputs", fmt::format("the response to {} lacks output {}",
                                                                         call.label, cite(output.name))));
  }
  return taken;
}

void drop_outputs(ResponseObject& response) {
  for (ProducedObject* output : response.outputs) {
    if (output->buffer) static_cast<void>(end_loan(*output->buffer, CudaMisuse::kFreedInUse, "was deleted"));
  }
}

Status update_state(ProducedObject& state) {
  if (state.role != BufferRole::kState) throw BadHandle(Handles::handle_of<void>(state));
  auto& updated = state.call->updated_states;
  Status status =
      updated.insert(updated.begin(), take_checked(state, state.call->model.spec.memory.state))->status();
  host().handles.remove(state);
  return status;
}

Result<std::vector<PlacedTensor>> take_states(HostedCall& call) {
  const ModelSpec& spec = call.model.spec;
  Device& device = call.model.backend.resources.device;
  std::vector<PlacedTensor> states;
  host().handles.remove_owned_by(&call);
  for (Result<PlacedTensor>& state : std::exchange(call.updated_states, {})) {
    OIP_ASSIGN(states.emplace_back(), std::move(state));
  }
  for (const StateSpec& state : spec.states()) {
    if (find_named(states, state.output_name) != nullptr) continue;
    const InputView& before = *find_named(call.request.inputs, state.input_name);
    OIP_ASSIGN(Tensor kept,
               fetch(device, {state.output_name, before.datatype, before.shape, before.buffers.front()}));
    OIP_ASSIGN(states.emplace_back(), place(device, std::move(kept), spec.memory.state));
  }
  return states;
}

}  // namespace oipcheck::backends
