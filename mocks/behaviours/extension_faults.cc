// Faults in Triton's extensions, other than binary tensors.
#include "backends/memory/exported_memory.h"
#include "backends/tensor/extensions.h"
#include "mocks/behaviours/behaviours.h"
#include "mocks/behaviours/hooks.h"
#include "oip_extensions.pb.h"

namespace oipcheck::mocks {
namespace {

using enum Action;

decltype(Behaviour::request) each_request(const std::function<void(InferRequest&)>& edit) {
  return [edit](InferRequest& request, Wire /*wire*/) {
    edit(request);
    return Status();
  };
}

ResponseHook each_classification(const std::function<void(Tensor&)>& edit) {
  return [edit](Result<InferResponse>& response, const InferRequest& request, Wire /*wire*/) {
    for (const RequestedOutput& wanted : request.outputs) {
      Tensor* output = response.ok() ? find_named(response->outputs, wanted.name) : nullptr;
      if (output != nullptr && output->datatype == DataType::kBytes &&
          wanted.parameters.contains(kClassCount))
        edit(*output);
    }
  };
}

void rewrite_elements(Tensor& tensor, const std::function<void(std::vector<std::string>&)>& edit) {
  std::vector<std::string> elements;
  for (ElementCursor cursor(tensor); !cursor.done();) elements.emplace_back(cursor.next());
  edit(elements);
  tensor.bytes.clear();
  for (const std::string& element : elements) static_cast<void>(append_bytes_element(element, tensor.bytes));
}

void fill_shared_outputs(InferResponse& response) {
  for (Tensor& output : response.outputs) {
    if (in_shared_memory(output)) output.bytes.resize(*min_byte_size(output.datatype, output.shape));
  }
}

bool has_id_of_kind(const InferRequest& request, bool text) {
  const auto id = request.parameters.find(kSequenceId);
  return id != request.parameters.end() && std::holds_alternative<std::string>(id->second) == text;
}

template <typename Message>
decltype(Behaviour::before_grpc) request_of(Action action, const std::function<void(Message&)>& edit) {
  return [=](GrpcCall& call) {
    Result<Message> message = parse_grpc<Message>(call.message);
    if (call.action != action || !message.ok()) return;
    edit(*message);
    call.message = message->SerializeAsString();
  };
}

GrpcHook each_models_statistics(const std::function<void(inference::ModelStatistics&)>& edit) {
  return message_of<inference::ModelStatisticsResponse>(
      kStatistics, [edit](auto& reply) { std::ranges::for_each(*reply.mutable_model_stats(), edit); });
}

Behaviours faults_in_inference() {
  return {
      {.name = "sequence.params",
       .description = "An integer sequence_id is refused.",
       .request = refuse_if(
           [](const InferRequest& request, Wire /*wire*/) { return has_id_of_kind(request, false); },
           "no sequences")},
      {.name = "sequence.needs-id",
       .description = "A sequence with no id gets id 1.",
       .request = each_request(
           [](InferRequest& request) { request.parameters.emplace(kSequenceId, std::int64_t{1}); })},
      {.name = "sequence.string-id",
       .description = "A string sequence_id is refused.",
       .request =
           refuse_if([](const InferRequest& request, Wire /*wire*/) { return has_id_of_kind(request, true); },
                     "no string ids")},
      {.name = "stream.infer",
       .description = "A success on a stream has the error_message OK.",
       .on_stream = [](std::string& error) { error = error.empty() ? "OK" : error; }},
      {.name = "stream.decoupled",
       .description = "A plain call to a decoupled model gets an empty success.",
       .response =
           [](Result<InferResponse>& response, const InferRequest& request, Wire /*wire*/) {
             if (response.status().code() == Code::kUnimplemented)
               response = InferResponse{.model = request.model, .id = request.id};
           }},
      {.name = "stream.final-flag",
       .description = "No response is marked final.",
       .grpc = message_of<InferMessage>(
           kInfer, [](auto& reply) { reply.mutable_parameters()->erase(kFinalResponse); })},
      {.name = "class.shape",
       .description = "A classification has one dimension too many.",
       .response = each_classification([](Tensor& output) { output.shape.push_back(1); })},
      {.name = "class.format",
       .description = "Classes come lowest first.",
       .response = each_classification(
           [](Tensor& output) { rewrite_elements(output, [](auto& all) { std::ranges::reverse(all); }); })},
      {.name = "class.format:wrong-index",
       .description = "Each class has a 1 before its index.",
       .response = each_classification([](Tensor& output) {
         rewrite_elements(output, [](auto& all) {
           for (std::string& element : all) element.insert(element.find(':') + 1, "1");
         });
       })},
      {.name = "shm.params",
       .description = "The offset of an input in shared memory is ignored.",
       .request = each_request([](InferRequest& request) {
         for (Tensor& input : request.inputs) input.parameters.erase(kRegionOffset);
       })},
      {.name = "shm.params:size-guessed",
       .description = "An input's missing size is worked out from its shape.",
       .request = each_request([](InferRequest& request) {
         for (Tensor& input : request.inputs) {
           if (in_shared_memory(input))
             input.parameters.emplace(kRegionBytes,
                                      static_cast<std::int64_t>(*min_byte_size(input.datatype, input.shape)));
         }
       })},
      {.name = "shm.no-inline-data",
       .description = "An output in shared memory has data as well.",
       .after_regions = each_response(fill_shared_outputs)},
      {.name = "schedule.params",
       .description = "A priority is refused.",
       .request = refuse_if(
           [](const InferRequest& request, Wire /*wire*/) { return request.parameters.contains(kPriority); },
           "no priorities")},
  };
}

void swap_cuda_memory(inference::CudaSharedMemoryRegisterRequest& request) {
  // It has only to last until the region has opened it.
  thread_local std::optional<backends::ExportedMemory> other;
  const Result<backends::ExportedMemory> theirs = backends::ExportedMemory::open(request.raw_handle());
  if (!theirs.ok()) return;
  Result<backends::ExportedMemory> made =
      backends::ExportedMemory::create(theirs->bytes().size, theirs->gpu());
  if (made.ok()) request.set_raw_handle(other.emplace(*std::move(made)).handle());
}

Behaviours faults_in_own_calls() {
  return {
      {.name = "shm.system-lifecycle",
       .description = "A region is never unregistered.",
       .before_grpc = request_of<inference::SystemSharedMemoryUnregisterRequest>(
           kSystemUnregister, [](auto& request) { request.set_name("?"); })},
      {.name = "shm.cuda-lifecycle",
       .description = "A CUDA region is never unregistered.",
       .before_grpc = request_of<inference::CudaSharedMemoryUnregisterRequest>(
           kCudaUnregister, [](auto& request) { request.set_name("?"); })},
      {.name = "shm.cuda-tensors",
       .description = "A CUDA region of the simulated device lies in other memory than the client's.",
       .before_grpc =
           request_of<inference::CudaSharedMemoryRegisterRequest>(kCudaRegister, swap_cuda_memory)},
      {.name = "config.get",
       .description = "The configuration has another name.",
       .grpc = message_of<inference::ModelConfigResponse>(
           kModelConfig, [](auto& reply) { reply.mutable_config()->set_name("other"); })},
      {.name = "repo.index",
       .description = "The index is empty.",
       .grpc = grpc_answers(kIndex, std::string())},
      {.name = "repo.load-unload",
       .description = "An unload succeeds, but the model stays.",
       .before_grpc = request_of<inference::RepositoryModelUnloadRequest>(
           kUnload, [](auto& request) { request.set_model_name("?"); })},
      {.name = "repo.params",
       .description = "The parameters of a load are ignored.",
       .before_grpc = request_of<inference::RepositoryModelLoadRequest>(
           kLoad, &inference::RepositoryModelLoadRequest::clear_parameters)},
      {.name = "stats.shape",
       .description = "Statistics have no inference_stats.",
       .grpc = each_models_statistics(&inference::ModelStatistics::clear_inference_stats)},
      {.name = "stats.counts",
       .description = "inference_count stays 0.",
       .grpc = each_models_statistics(&inference::ModelStatistics::clear_inference_count)},
      {.name = "ext.error-body",
       .description = "An extension's error is plain text.",
       .rest =
           [](const RestCall& /*call*/, RestAnswer& answer) {
             if (answer.status != 200) answer.body = {"failed"};
           }},
  };
}

}  // namespace

Behaviours extension_faults() {
  Behaviours faults = faults_in_own_calls();
  for (Behaviour& fault : faults) fault.about = CallKind::kExtension;
  std::ranges::move(faults_in_inference(), std::back_inserter(faults));
  return faults;
}

}  // namespace oipcheck::mocks
