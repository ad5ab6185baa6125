#include "backends/triton_host/api_table.h"
#include "backends/triton_host/calls.h"
#include "backends/triton_host/produced.h"

namespace oipcheck::backends {
namespace {

Status new_response(TRITONBACKEND_Response** handle, const Voice& from) {
  OIP_TRY(host().injected_fault());
  add_to_give_back(handle, ResponseObject{from}, "a response to " + from.call->label, &from.call->model);
  return {};
}

Status set_parameter(ResponseObject& response, const char* name, Parameter value) {
  const auto* text = std::get_if<std::string>(&value);
  if (!is_utf8(name) || (text != nullptr && !is_utf8(*text)))
    return invalid_argument("parameter {} is not UTF-8", cite(name));
  response.parameters[name] = std::move(value);
  return {};
}

Result<Tensor> describe_tensor(const char* name, TRITONSERVER_DataType type, const std::int64_t* shape,
                               std::uint32_t rank) {
  const auto datatype = datatype_in(type);
  if (datatype && rank <= kMaxRank && is_utf8(name))
    return Tensor{name, *datatype, Shape(shape, shape + rank)};
  return host().breach("backend.output-config", fmt::format("{} has the datatype number {} and {} dimensions",
                                                            cite(name), static_cast<int>(type), rank));
}

const ProducedObject* find_output(const ResponseObject& response, std::string_view name) {
  const auto found = std::ranges::find(
      response.outputs, name, [](const ProducedObject* any) { return std::string_view(any->tensor.name); });
  return found == response.outputs.end() ? nullptr : *found;
}

void give_attributes_of(const ProducedObject& produced, TRITONSERVER_BufferAttributes** handle) {
  give_attributes(produced.buffer ? produced.buffer->view() : View(), produced, handle);
}

Status add_output(ResponseObject& response, TRITONBACKEND_Output** handle, const Result<Tensor>& tensor) {
  OIP_TRY(host().injected_fault());
  OIP_TRY(tensor.status());
  const std::vector<TensorSpec>& declared = response.call->model.spec.outputs;
  if (!declared.empty() && find_named(declared, tensor->name) == nullptr)
    return host().breach("backend.output-config",
                         fmt::format("there is no output {}; the configuration has {}", cite(tensor->name),
                                     names_of(declared)));
  if (find_output(response, tensor->name) != nullptr)
    return host().breach("backend.output-config",
                         fmt::format("output {} was added twice", cite(tensor->name)));
  response.outputs.push_back(&host().handles.add(
      handle, ProducedObject{{}, response.call, BufferRole::kOutput, *tensor}, &response));
  return {};
}

Status add_state(const RequestObject& request, TRITONBACKEND_State** handle, const Result<Tensor>& tensor) {
  OIP_TRY(tensor.status());
  if (!request.call->open ||
      std::ranges::count(request.call->model.spec.states(), tensor->name, &StateSpec::output_name) == 0)
    return invalid_argument("the model has no state {}", cite(tensor->name));
  host().handles.add(handle, ProducedObject{{}, request.call, BufferRole::kState, *tensor},
                     request.call.get());
  return {};
}

// In Triton too, a response is gone once it has been sent, even if that fails.
Status send_response(ResponseObject& response, std::uint32_t flags, TRITONSERVER_Error* handle) {
  const Status error = handle == nullptr ? Status() : object_of<ErrorObject>(handle).status();
  Status failure = host().injected_fault();
  Result<ModelResponse> taken = take_outputs(response, error.ok() ? failure : error);
  const std::shared_ptr<HostedCall> call = response.call;
  host().handles.remove(response);
  OIP_TRY(accept_response(*call, std::move(taken), (flags & TRITONSERVER_RESPONSE_COMPLETE_FINAL) != 0));
  return failure;
}

}  // namespace

ApiTable response_functions() {
  return {
      OIP_API(TRITONBACKEND_ResponseFactoryNew,
              [](TRITONBACKEND_ResponseFactory** factory, RequestObject& request) {
                add_to_give_back(factory, FactoryObject{request}, "a factory for " + request.call->label,
                                 &request.call->model);
              }),
      OIP_API(TRITONBACKEND_ResponseFactoryDelete,
              [](TRITONBACKEND_ResponseFactory* factory) { delete_object<FactoryObject>(factory); }),
      OIP_API(TRITONBACKEND_ResponseFactoryIsCancelled,
              [](FactoryObject& factory, bool* cancelled) {
                *cancelled = factory.call->request.cancellation.stop_requested();
              }),
      OIP_API(TRITONBACKEND_ResponseFactorySendFlags,
              [](FactoryObject& factory, std::uint32_t flags) {
                return accept_response(*factory.call, std::nullopt,
                                       (flags & TRITONSERVER_RESPONSE_COMPLETE_FINAL) != 0);
              }),
      OIP_API(TRITONBACKEND_ResponseNew,
              [](TRITONBACKEND_Response** response, RequestObject& request) {
                return new_response(response, request);
              }),
      OIP_API(TRITONBACKEND_ResponseNewFromFactory,
              [](TRITONBACKEND_Response** response, FactoryObject& factory) {
                return new_response(response, factory);
              }),
      OIP_API(TRITONBACKEND_ResponseDelete,
              [](TRITONBACKEND_Response* response) {
                if (response != nullptr) drop_outputs(object_of<ResponseObject>(response));
                delete_object<ResponseObject>(response);
              }),
      OIP_API(TRITONBACKEND_ResponseSetStringParameter,
              [](ResponseObject& response, const char* name, const char* value) {
                return set_parameter(response, name, std::string(value));
              }),
      OIP_API(TRITONBACKEND_ResponseSetIntParameter,
              [](ResponseObject& response, const char* name, std::int64_t value) {
                return set_parameter(response, name, value);
              }),
      OIP_API(TRITONBACKEND_ResponseSetBoolParameter,
              [](ResponseObject& response, const char* name, bool value) {
                return set_parameter(response, name, value);
              }),
      OIP_API(TRITONBACKEND_ResponseSetDoubleParameter,
              [](ResponseObject& response, const char* name, double value) {
                return set_parameter(response, name, value);
              }),
      OIP_API(TRITONBACKEND_ResponseOutput,
              [](ResponseObject& response, TRITONBACKEND_Output** output, auto... tensor) {
                return add_output(response, output, describe_tensor(tensor...));
              }),
      OIP_API(TRITONBACKEND_OutputBuffer,
              [](ProducedObject& output, auto... rest) { return grant_buffer(output, rest...); }),
      OIP_API(TRITONBACKEND_OutputBufferAttributes,
              [](ProducedObject& output, auto handle) { give_attributes_of(output, handle); }),
      OIP_API(TRITONBACKEND_StateBufferAttributes,
              [](ProducedObject& state, auto handle) { give_attributes_of(state, handle); }),
      OIP_API(TRITONBACKEND_InferenceResponseOutput,
              [](ResponseObject& response, std::uint32_t index, const char** name,
                 TRITONSERVER_DataType* datatype, const std::int64_t** shape, std::uint64_t* rank) {
                OIP_TRY(check_index("output", index, response.outputs.size()));
                give_tensor(response.outputs[index]->tensor, name, datatype, shape, rank);
                return Status();
              }),
      OIP_API(TRITONBACKEND_InferenceResponseOutputByName,
              [](ResponseObject& response, const char* name, TRITONSERVER_DataType* datatype,
                 const std::int64_t** shape, std::uint64_t* rank) {
                const ProducedObject* const output = find_output(response, name);
                if (output == nullptr) return not_found("the response has no output {}", cite(name));
                give_tensor(output->tensor, nullptr, datatype, shape, rank);
                return Status();
              }),
      OIP_API(TRITONBACKEND_ResponseSend,
              [](ResponseObject& response, auto... rest) { return send_response(response, rest...); }),
      OIP_API(TRITONBACKEND_StateNew,
              [](TRITONBACKEND_State** state, RequestObject& request, auto... tensor) {
                return add_state(request, state, describe_tensor(tensor...));
              }),
      OIP_API(TRITONBACKEND_StateBuffer,
              [](ProducedObject& state, auto... rest) { return grant_buffer(state, rest...); }),
      OIP_API(TRITONBACKEND_StateUpdate, [](ProducedObject& state) { return update_state(state); }),
  };
}

}  // namespace oipcheck::backends
