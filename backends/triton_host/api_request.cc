#include "backends/tensor/extensions.h"
#include "backends/triton_host/api_table.h"
#include "backends/triton_host/calls.h"

namespace oipcheck::backends {
namespace {

// Returns null if the request is in no sequence.
const Parameter* sequence_id_of(const RequestObject& request) {
  const Parameters& parameters = request.call->request.parameters;
  const auto found = parameters.find(kSequenceId);
  return found == parameters.end() ? nullptr : &found->second;
}

// Returns the request's parameters, less those that the server itself takes.
std::vector<const Parameters::value_type*> own_parameters(const RequestObject& request) {
  constexpr auto kTaken =
      std::to_array<std::string_view>({kSequenceId, kSequenceStart, kSequenceEnd, kPriority, kQueueTimeout});
  std::vector<const Parameters::value_type*> own;
  for (const auto& entry : request.call->request.parameters) {
    if (std::ranges::count(kTaken, entry.first) == 0 && !entry.first.starts_with("triton_"))
      own.push_back(&entry);
  }
  return own;
}

Status give_parameter(const RequestObject& request, std::uint32_t index, const char** name,
                      TRITONSERVER_ParameterType* type, const void** value) {
  // The types are in the order of Parameter's alternatives.
  constexpr std::array kTypes{TRITONSERVER_PARAMETER_BOOL, TRITONSERVER_PARAMETER_INT,
                              TRITONSERVER_PARAMETER_INT, TRITONSERVER_PARAMETER_DOUBLE,
                              TRITONSERVER_PARAMETER_STRING};
  const auto own = own_parameters(request);
  OIP_TRY(check_index("parameter", index, own.size()));
  const auto& [key, parameter] = *own[index];
  const auto* text = std::get_if<std::string>(&parameter);
  *name = key.c_str();
  *type = kTypes.at(parameter.index());
  *value = text != nullptr ? text->c_str()
                           : std::visit([](const auto& any) -> const void* { return &any; }, parameter);
  return {};
}

void give_properties(const InputObject& input, const char** name, TRITONSERVER_DataType* datatype,
                     const std::int64_t** shape, std::uint32_t* rank, std::uint64_t* size,
                     std::uint32_t* buffer_count) {
  std::uint64_t total = 0;
  for (const GuardedBuffer& buffer : input.buffers) total += buffer.view().size;
  give_tensor(input.tensor, name, datatype, shape, rank);
  give(size, total);
  give(buffer_count, static_cast<std::uint32_t>(input.buffers.size()));
}

// As in Triton, an empty input counts no buffers, but its first can be had, and is null.
Result<View> buffer_of(const InputObject& input, std::uint32_t index) {
  if (index == 0 && input.buffers.empty()) return View();
  OIP_TRY(check_index("buffer", index, input.buffers.size()));
  return input.buffers[index].view();
}

Status give_buffer(const InputObject& input, std::uint32_t index, const void** buffer, std::uint64_t* size,
                   TRITONSERVER_MemoryType* type, std::int64_t* device) {
  OIP_ASSIGN(const View view, buffer_of(input, index));
  give(buffer, view.data);
  give(size, view.size);
  give_location(view.location, type, device);
  return {};
}

ApiTable tensor_functions() {
  return {
      OIP_API(TRITONBACKEND_RequestInputCount,
              [](RequestObject& request, std::uint32_t* count) {
                *count = static_cast<std::uint32_t>(request.inputs.size());
              }),
      OIP_API(TRITONBACKEND_RequestInputName,
              [](RequestObject& request, std::uint32_t index, const char** name) {
                OIP_TRY(check_index("input", index, request.inputs.size()));
                *name = request.inputs[index]->tensor.name.c_str();
                return Status();
              }),
      OIP_API(TRITONBACKEND_RequestInputByIndex,
              [](RequestObject& request, std::uint32_t index, TRITONBACKEND_Input** input) {
                OIP_TRY(check_index("input", index, request.inputs.size()));
                *input = Handles::handle_of<TRITONBACKEND_Input>(*request.inputs[index]);
                return Status();
              }),
      OIP_API(TRITONBACKEND_RequestInput,
              [](RequestObject& request, const char* name, TRITONBACKEND_Input** input) {
                const auto found = std::ranges::find(request.inputs, name,
                                                     [](const InputObject* any) { return any->tensor.name; });
                *input = nullptr;
                if (found == request.inputs.end())
                  return invalid_argument("the request has no input {}", cite(name));
                *input = Handles::handle_of<TRITONBACKEND_Input>(**found);
                return Status();
              }),
      OIP_API(TRITONBACKEND_RequestOutputCount,
              [](RequestObject& request, std::uint32_t* count) {
                *count = static_cast<std::uint32_t>(request.outputs.size());
              }),
      OIP_API(TRITONBACKEND_RequestOutputName,
              [](RequestObject& request, std::uint32_t index, const char** name) {
                OIP_TRY(check_index("output", index, request.outputs.size()));
                *name = request.outputs[index].c_str();
                return Status();
              }),
      OIP_API(TRITONBACKEND_InputProperties,
              [](InputObject& input, auto... results) { give_properties(input, results...); }),
      OIP_API(TRITONBACKEND_InputPropertiesForHostPolicy,
              [](InputObject& input, const char*, auto... results) { give_properties(input, results...); }),
      OIP_API(TRITONBACKEND_InputBuffer,
              [](InputObject& input, auto... rest) { return give_buffer(input, rest...); }),
      OIP_API(TRITONBACKEND_InputBufferAttributes,
              [](InputObject& input, std::uint32_t index, const void** buffer,
                 TRITONSERVER_BufferAttributes** attributes) {
                OIP_ASSIGN(const View view, buffer_of(input, index));
                give(buffer, view.data);
                give_attributes(view, input, attributes);
                return Status();
              }),
      OIP_API(TRITONBACKEND_RequestOutputBufferProperties,
              [](RequestObject& request, const char* name, std::size_t*, TRITONSERVER_MemoryType* type,
                 std::int64_t* device) {
                const HostedCall& call = *request.call;
                if (!call.open) return unavailable("the request has been answered");
                // An empty buffer costs nothing, and says where a full one would lie.
                OIP_ASSIGN(const Buffer empty,
                           call.request.allocate({BufferRole::kOutput, name == nullptr ? "" : name, 0}));
                give_location(empty.view().location, type, device);
                return Status();
              }),
      OIP_API(TRITONBACKEND_InputBufferForHostPolicy,
              [](InputObject& input, const char*, auto... rest) { return give_buffer(input, rest...); }),
  };
}

}  // namespace

ApiTable request_functions() {
  ApiTable table{
      OIP_API(TRITONBACKEND_RequestId,
              [](RequestObject& request, const char** id) { *id = request.call->request.id.c_str(); }),
      OIP_API(TRITONBACKEND_RequestCorrelationId,
              [](RequestObject& request, std::uint64_t* id) {
                OIP_ASSIGN(*id, count_parameter(request.call->request.parameters, kSequenceId));
                return Status();
              }),
      OIP_API(TRITONBACKEND_RequestCorrelationIdString,
              [](RequestObject& request, const char** id) {
                const auto* text = std::get_if<std::string>(sequence_id_of(request));
                if (text == nullptr) return invalid_argument("the correlation id is not a string");
                *id = text->c_str();
                return Status();
              }),
      OIP_API(TRITONBACKEND_RequestFlags,
              [](RequestObject& request, std::uint32_t* flags) {
                const Parameters& parameters = request.call->request.parameters;
                *flags = 0;
                if (*flag_parameter(parameters, kSequenceStart))
                  *flags |= TRITONSERVER_REQUEST_FLAG_SEQUENCE_START;
                if (*flag_parameter(parameters, kSequenceEnd))
                  *flags |= TRITONSERVER_REQUEST_FLAG_SEQUENCE_END;
              }),
      OIP_API(TRITONBACKEND_InferenceRequestTimeoutMicroseconds,
              [](RequestObject& request, std::uint64_t* timeout) {
                *timeout = *count_parameter(request.call->request.parameters, kQueueTimeout);
              }),
      OIP_API(TRITONBACKEND_RequestIsCancelled,
              [](RequestObject& request, bool* cancelled) {
                *cancelled = request.call->request.cancellation.stop_requested();
              }),
      OIP_API(TRITONBACKEND_RequestTrace,
              [](RequestObject&, TRITONSERVER_InferenceTrace** trace) { *trace = nullptr; }),
      OIP_API(TRITONBACKEND_RequestParameterCount,
              [](RequestObject& request, std::uint32_t* count) {
                *count = static_cast<std::uint32_t>(own_parameters(request).size());
              }),
      OIP_API(TRITONBACKEND_RequestParameter,
              [](RequestObject& request, auto... rest) { return give_parameter(request, rest...); }),
      OIP_API(TRITONBACKEND_RequestRelease,
              [](RequestObject& request, std::uint32_t flags) {
                if ((flags & TRITONSERVER_REQUEST_RELEASE_RESCHEDULE) != 0) {
                  const std::optional<SequenceSpec>& sequence = request.call->model.spec.sequence;
                  if (!sequence || !sequence->iterative)
                    return invalid_argument("only a model with iterative_sequence can reschedule a request");
                  request.call->rescheduled = true;
                }
                release_request(request);
                return Status();
              }),
  };
  table.merge(tensor_functions());
  return table;
}

}  // namespace oipcheck::backends
