// These are the API's functions with which a backend asks about other models, and sends them requests.
#include "backends/codecs/grpc_parse.h"
#include "backends/codecs/proto_json.h"
#include "backends/tensor/extensions.h"
#include "backends/triton_host/api_table.h"
#include "backends/triton_host/inner_requests.h"
#include "oip_model_config.pb.h"

namespace oipcheck::backends {
namespace {

// The API's -1 stands for the latest.
std::string version_in(std::int64_t number) { return number < 0 ? "" : std::to_string(number); }

// A server's handle is that of the model which has asked for it.
Result<std::shared_ptr<const ModelSpec>> spec_on(const ModelObject& server, const char* model,
                                                 std::int64_t version) {
  return find_other_model(server, model, version_in(version));
}

ApiTable other_model_functions() {
  return {
      OIP_API(TRITONSERVER_ServerModelIsReady,
              [](ModelObject& server, const char* model, std::int64_t version, bool* ready) {
                *ready = spec_on(server, model, version).ok();
              }),
      OIP_API(TRITONSERVER_ServerModelTransactionProperties,
              [](ModelObject& server, const char* model, std::int64_t version, std::uint32_t* flags,
                 void** unused) {
                OIP_ASSIGN(const auto spec, spec_on(server, model, version));
                *flags = spec->decoupled ? TRITONSERVER_TXN_DECOUPLED : TRITONSERVER_TXN_ONE_TO_ONE;
                give(unused, nullptr);
                return Status();
              }),
      OIP_API(TRITONSERVER_ServerModelBatchProperties,
              [](ModelObject& server, const char* model, std::int64_t version, std::uint32_t* flags,
                 void** unused) {
                OIP_ASSIGN(const auto spec, spec_on(server, model, version));
                *flags = spec->batched() ? TRITONSERVER_BATCH_FIRST_DIM : TRITONSERVER_BATCH_UNKNOWN;
                give(unused, nullptr);
                return Status();
              }),
      OIP_API(TRITONSERVER_ServerModelConfig,
              [](ModelObject& server, const char* model, std::int64_t version, std::uint32_t,
                 TRITONSERVER_Message** config) {
                OIP_ASSIGN(const auto spec, spec_on(server, model, version));
                add_to_give_back(
                    config, MessageObject{{}, to_json(*parse_grpc<inference::ModelConfig>(spec->config))},
                    "a message");
                return Status();
              }),
      OIP_API(TRITONSERVER_ServerInferAsync,
              [](ModelObject&, InnerRequestObject& request, auto) { return send_inner_request(request); }),
  };
}

void set_parameter_of(InnerRequestObject& request, std::string_view name, Parameter value) {
  request.parameters[std::string(name)] = std::move(value);
}

// The API's 0 stands for none.
void set_count_of(InnerRequestObject& request, std::string_view name, std::uint64_t count) {
  request.parameters.erase(std::string(name));
  if (count > 0) set_parameter_of(request, name, count);
}

void set_flag_of(InnerRequestObject& request, std::string_view name, bool is_set) {
  request.parameters.erase(std::string(name));
  if (is_set) set_parameter_of(request, name, true);
}

ApiTable setting_functions() {
  using Request = InnerRequestObject;
  return {
      OIP_API(TRITONSERVER_InferenceRequestSetId, [](Request& request, const char* id) { request.id = id; }),
      OIP_API(TRITONSERVER_InferenceRequestSetFlags,
              [](Request& request, std::uint32_t flags) {
                set_flag_of(request, kSequenceStart, (flags & TRITONSERVER_REQUEST_FLAG_SEQUENCE_START) != 0);
                set_flag_of(request, kSequenceEnd, (flags & TRITONSERVER_REQUEST_FLAG_SEQUENCE_END) != 0);
              }),
      OIP_API(TRITONSERVER_InferenceRequestSetCorrelationId,
              [](Request& request, std::uint64_t id) { set_count_of(request, kSequenceId, id); }),
      OIP_API(
          TRITONSERVER_InferenceRequestSetCorrelationIdString,
          [](Request& request, const char* id) { set_parameter_of(request, kSequenceId, std::string(id)); }),
      OIP_API(TRITONSERVER_InferenceRequestSetPriorityUInt64,
              [](Request& request, std::uint64_t priority) { set_count_of(request, kPriority, priority); }),
      OIP_API(TRITONSERVER_InferenceRequestSetTimeoutMicroseconds,
              [](Request& request, std::uint64_t timeout) { set_count_of(request, kQueueTimeout, timeout); }),
      OIP_API(TRITONSERVER_InferenceRequestSetStringParameter,
              [](Request& request, const char* name, const char* value) {
                set_parameter_of(request, name, std::string(value));
              }),
      OIP_API(TRITONSERVER_InferenceRequestSetIntParameter,
              [](Request& request, const char* name, std::int64_t value) {
                set_parameter_of(request, name, value);
              }),
      OIP_API(TRITONSERVER_InferenceRequestSetBoolParameter,
              [](Request& request, const char* name, bool value) { set_parameter_of(request, name, value); }),
      OIP_API(
          TRITONSERVER_InferenceRequestSetDoubleParameter,
          [](Request& request, const char* name, double value) { set_parameter_of(request, name, value); }),
  };
}

ApiTable inner_request_functions() {
  using Request = InnerRequestObject;
  return {
      OIP_API(TRITONSERVER_InferenceRequestNew,
              [](TRITONSERVER_InferenceRequest** handle, ModelObject& server, const char* model,
                 std::int64_t version) {
                OIP_TRY(spec_on(server, model, version).status());
                add_to_give_back(handle, Request{{}, server, model, version_in(version)}, "a request",
                                 &server);
                return Status();
              }),
      OIP_API(TRITONSERVER_InferenceRequestDelete,
              [](TRITONSERVER_InferenceRequest* handle) { delete_object<Request>(handle); }),
      OIP_API(TRITONSERVER_InferenceRequestAddInput,
              [](Request& request, const char* name, TRITONSERVER_DataType type, const std::int64_t* shape,
                 std::uint64_t rank) {
                const std::optional<DataType> datatype = datatype_in(type);
                if (!datatype || rank > kMaxRank || find_named(request.inputs, name) != nullptr)
                  return invalid_argument("input {} is there already, or has a wrong datatype or rank",
                                          cite(name));
                request.inputs.push_back({name, *datatype, Shape(shape, shape + rank)});
                return Status();
              }),
      OIP_API(TRITONSERVER_InferenceRequestAppendInputData,
              [](Request& request, const char* name, const void* bytes, std::size_t size,
                 TRITONSERVER_MemoryType type, std::int64_t gpu) {
                InputView* const input = find_named(request.inputs, name);
                if (input == nullptr) return invalid_argument("the request has no input {}", cite(name));
                input->buffers.push_back({static_cast<const char*>(bytes), size, location_in(type, gpu)});
                return Status();
              }),
      OIP_API(TRITONSERVER_InferenceRequestAddRequestedOutput,
              [](Request& request, const char* name) { request.outputs.emplace_back(name); }),
      OIP_API(TRITONSERVER_InferenceRequestSetReleaseCallback,
              [](Request& request, TRITONSERVER_InferenceRequestReleaseFn_t on_release, void* data) {
                request.on_release = on_release;
                request.release_data = data;
              }),
      OIP_API(TRITONSERVER_InferenceRequestSetResponseCallback,
              [](Request& request, AllocatorObject& own, void* allocator_data,
                 TRITONSERVER_InferenceResponseCompleteFn_t on_response,
                 void* data) { request.receiver = {own.allocator, allocator_data, on_response, data}; }),
      OIP_API(TRITONSERVER_InferenceRequestCancel, [](Request& request) { cancel_inner_request(request); }),
  };
}

ApiTable inner_response_functions() {
  using Response = InnerResponseObject;
  return {
      OIP_API(TRITONSERVER_ResponseAllocatorNew,
              [](TRITONSERVER_ResponseAllocator** handle, auto allocate, auto release, auto start) {
                AllocatorObject& own = add_to_give_back(handle, AllocatorObject(), "an allocator");
                own.allocator = {*handle, allocate, release, start};
              }),
      // No model asks where its caller's outputs will lie.
      OIP_API(TRITONSERVER_ResponseAllocatorSetQueryFunction, [](AllocatorObject&, void*) {}),
      OIP_API(TRITONSERVER_ResponseAllocatorDelete,
              [](TRITONSERVER_ResponseAllocator* handle) { delete_object<AllocatorObject>(handle); }),
      OIP_API(TRITONSERVER_InferenceResponseDelete,
              [](TRITONSERVER_InferenceResponse* handle) {
                if (handle != nullptr) delete_inner_response(object_of<Response>(handle));
              }),
      OIP_API(TRITONSERVER_InferenceResponseError, [](Response& response) { return response.status; }),
      OIP_API(TRITONSERVER_InferenceResponseOutputCount,
              [](Response& response, std::uint32_t* count) {
                *count = static_cast<std::uint32_t>(response.outputs.size());
              }),
      OIP_API(TRITONSERVER_InferenceResponseOutput,
              [](Response& response, std::uint32_t index, const char** name, TRITONSERVER_DataType* datatype,
                 const std::int64_t** shape, std::uint64_t* rank, const void** bytes, std::size_t* size,
                 TRITONSERVER_MemoryType* type, std::int64_t* gpu, void** buffer_data) {
                OIP_TRY(check_index("output", index, response.outputs.size()));
                const InnerOutput& output = response.outputs[index];
                give_tensor(output, name, datatype, shape, rank);
                give(bytes, output.buffer.data);
                give(size, output.buffer.size);
                give_location(output.buffer.location, type, gpu);
                give(buffer_data, output.buffer_data);
                return Status();
              }),
  };
}

}  // namespace

ApiTable inference_functions() {
  ApiTable table;
  for (const auto part :
       {other_model_functions, setting_functions, inner_request_functions, inner_response_functions})
    table.merge(part());
  return table;
}

}  // namespace oipcheck::backends
