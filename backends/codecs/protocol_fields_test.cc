// Holds backends/proto against the published messages. Our client and our mock share that code, so a wrong
// name or number in it would pass every test between the two.
//
// The lists follow grpc_service.proto and model_config.proto of github.com/triton-inference-server/common at
// 83adf7c, whose core messages are those of the Open Inference Protocol. Change them only from that source.
#include <fmt/format.h>
#include <gmock/gmock.h>
#include <google/protobuf/descriptor.h>

#include <map>
#include <set>
#include <sstream>

#include "oip_core.pb.h"
#include "oip_extensions.pb.h"
#include "oip_model_config.pb.h"

namespace oipcheck {
namespace {

namespace pb = google::protobuf;

// Maps each message or enum to its members, with spaces between them. A field is NUMBER:NAME:TYPE, and an
// enum's value is NUMBER:NAME. A type ends in [] if it is repeated, and in ? if it is one of a `oneof`.
using Schema = std::map<std::string, std::string>;

std::string spell_type(const pb::FieldDescriptor& field) {
  if (field.is_map()) {
    const pb::Descriptor& entry = *field.message_type();
    return fmt::format("map<{},{}>", spell_type(*entry.map_key()), spell_type(*entry.map_value()));
  }
  std::string type = field.type_name();
  if (field.message_type() != nullptr) type = field.message_type()->name();
  if (field.enum_type() != nullptr) type = field.enum_type()->name();
  if (field.is_repeated()) type += "[]";
  if (field.real_containing_oneof() != nullptr) type += "?";
  return type;
}

void add_enum(const pb::EnumDescriptor& type, const std::string& scope, Schema& schema) {
  std::string& members = schema[scope + type.name()];
  for (int i = 0; i < type.value_count(); ++i)
    members += fmt::format("{}:{} ", type.value(i)->number(), type.value(i)->name());
}

void add_message(const pb::Descriptor& type, const std::string& scope, Schema& schema) {
  if (type.map_key() != nullptr) return;  // Protobuf makes this type up for the entries of a map.
  const std::string name = scope + type.name();
  std::string& members = schema[name];
  for (int i = 0; i < type.field_count(); ++i) {
    const pb::FieldDescriptor& field = *type.field(i);
    members += fmt::format("{}:{}:{} ", field.number(), field.name(), spell_type(field));
  }
  for (int i = 0; i < type.nested_type_count(); ++i) add_message(*type.nested_type(i), name + ".", schema);
  for (int i = 0; i < type.enum_type_count(); ++i) add_enum(*type.enum_type(i), name + ".", schema);
}

Schema schema_of(const pb::FileDescriptor& file) {
  Schema schema;
  for (int i = 0; i < file.message_type_count(); ++i) add_message(*file.message_type(i), "", schema);
  for (int i = 0; i < file.enum_type_count(); ++i) add_enum(*file.enum_type(i), "", schema);
  return schema;
}

// Returns an entry for each type and one for each member, so that a failure names just what differs.
std::set<std::string> entries_of(const Schema& schema) {
  std::set<std::string> entries;
  for (const auto& [type, members] : schema) {
    entries.insert(type);
    std::istringstream words(members);
    for (std::string member; words >> member;) entries.insert(fmt::format("{} {}", type, member));
  }
  return entries;
}

void expect_schema(const pb::FileDescriptor& file, const Schema& published) {
  const std::set<std::string> ours = entries_of(schema_of(file));
  const std::set<std::string> theirs = entries_of(published);
  for (const std::string& entry : theirs)
    EXPECT_TRUE(ours.contains(entry)) << file.name() << " lacks " << entry;
  for (const std::string& entry : ours) EXPECT_TRUE(theirs.contains(entry)) << "The list lacks " << entry;
}

TEST(ProtocolFields, OfTheCoreCalls) {
  const Schema published{
      {"ServerLiveRequest", ""},
      {"ServerLiveResponse", "1:live:bool"},
      {"ServerReadyRequest", ""},
      {"ServerReadyResponse", "1:ready:bool"},
      {"ModelReadyRequest", "1:name:string 2:version:string"},
      {"ModelReadyResponse", "1:ready:bool"},
      {"ServerMetadataRequest", ""},
      {"ServerMetadataResponse", "1:name:string 2:version:string 3:extensions:string[]"},
      {"ModelMetadataRequest", "1:name:string 2:version:string"},
      {"ModelMetadataResponse",
       "1:name:string 2:versions:string[] 3:platform:string 4:inputs:TensorMetadata[] "
       "5:outputs:TensorMetadata[]"},
      {"ModelMetadataResponse.TensorMetadata", "1:name:string 2:datatype:string 3:shape:int64[]"},
      {"InferParameter",
       "1:bool_param:bool? 2:int64_param:int64? 3:string_param:string? 4:double_param:double? "
       "5:uint64_param:uint64?"},
      {"InferTensorContents",
       "1:bool_contents:bool[] 2:int_contents:int32[] 3:int64_contents:int64[] 4:uint_contents:uint32[] "
       "5:uint64_contents:uint64[] 6:fp32_contents:float[] 7:fp64_contents:double[] "
       "8:bytes_contents:bytes[]"},
      // InferInputTensor and InferOutputTensor both have these fields, and we have one type for the two.
      {"InferTensor",
       "1:name:string 2:datatype:string 3:shape:int64[] 4:parameters:map<string,InferParameter> "
       "5:contents:InferTensorContents"},
      {"ModelInferRequest",
       "1:model_name:string 2:model_version:string 3:id:string 4:parameters:map<string,InferParameter> "
       "5:inputs:InferTensor[] 6:outputs:InferRequestedOutputTensor[] 7:raw_input_contents:bytes[]"},
      {"ModelInferRequest.InferRequestedOutputTensor",
       "1:name:string 2:parameters:map<string,InferParameter>"},
      {"ModelInferResponse",
       "1:model_name:string 2:model_version:string 3:id:string 4:parameters:map<string,InferParameter> "
       "5:outputs:InferTensor[] 6:raw_output_contents:bytes[]"},
  };
  expect_schema(*inference::ModelInferRequest::descriptor()->file(), published);
}

// The empty replies to load, unload, register and unregister need no type.
TEST(ProtocolFields, OfTheExtensions) {
  const Schema published{
      // The second field is published as a ModelInferResponse, which is the same on the wire as its bytes.
      {"ModelStreamInferResponse", "1:error_message:string 2:infer_response:bytes"},
      {"TraceSettingRequest", "1:settings:map<string,SettingValue> 2:model_name:string"},
      {"TraceSettingRequest.SettingValue", "1:value:string[]"},
      {"TraceSettingResponse", "1:settings:map<string,SettingValue>"},
      {"TraceSettingResponse.SettingValue", "1:value:string[]"},
      {"LogSettingsRequest", "1:settings:map<string,SettingValue>"},
      {"LogSettingsRequest.SettingValue", "1:bool_param:bool? 2:uint32_param:uint32? 3:string_param:string?"},
      {"LogSettingsResponse", "1:settings:map<string,SettingValue>"},
      {"ModelConfigRequest", "1:name:string 2:version:string"},
      {"ModelConfigResponse", "1:config:ModelConfig"},
      {"ModelStatisticsRequest", "1:name:string 2:version:string"},
      {"StatisticDuration", "1:count:uint64 2:ns:uint64"},
      {"InferStatistics",
       "1:success:StatisticDuration 2:fail:StatisticDuration 3:queue:StatisticDuration "
       "4:compute_input:StatisticDuration 5:compute_infer:StatisticDuration "
       "6:compute_output:StatisticDuration 7:cache_hit:StatisticDuration 8:cache_miss:StatisticDuration"},
      {"InferResponseStatistics",
       "1:compute_infer:StatisticDuration 2:compute_output:StatisticDuration 3:success:StatisticDuration "
       "4:fail:StatisticDuration 5:empty_response:StatisticDuration 6:cancel:StatisticDuration"},
      {"InferBatchStatistics",
       "1:batch_size:uint64 2:compute_input:StatisticDuration 3:compute_infer:StatisticDuration "
       "4:compute_output:StatisticDuration"},
      {"MemoryUsage", "1:type:string 2:id:int64 3:byte_size:uint64"},
      {"ModelStatistics",
       "1:name:string 2:version:string 3:last_inference:uint64 4:inference_count:uint64 "
       "5:execution_count:uint64 6:inference_stats:InferStatistics 7:batch_stats:InferBatchStatistics[] "
       "8:memory_usage:MemoryUsage[] 9:response_stats:map<string,InferResponseStatistics>"},
      {"ModelStatisticsResponse", "1:model_stats:ModelStatistics[]"},
      {"ModelRepositoryParameter",
       "1:bool_param:bool? 2:int64_param:int64? 3:string_param:string? 4:bytes_param:bytes?"},
      {"RepositoryIndexRequest", "1:repository_name:string 2:ready:bool"},
      {"RepositoryIndexResponse", "1:models:ModelIndex[]"},
      {"RepositoryIndexResponse.ModelIndex", "1:name:string 2:version:string 3:state:string 4:reason:string"},
      {"RepositoryModelLoadRequest",
       "1:repository_name:string 2:model_name:string 3:parameters:map<string,ModelRepositoryParameter>"},
      {"RepositoryModelUnloadRequest",
       "1:repository_name:string 2:model_name:string 3:parameters:map<string,ModelRepositoryParameter>"},
      {"SystemSharedMemoryStatusRequest", "1:name:string"},
      {"SystemSharedMemoryStatusResponse", "1:regions:map<string,RegionStatus>"},
      {"SystemSharedMemoryStatusResponse.RegionStatus",
       "1:name:string 2:key:string 3:offset:uint64 4:byte_size:uint64"},
      {"SystemSharedMemoryRegisterRequest", "1:name:string 2:key:string 3:offset:uint64 4:byte_size:uint64"},
      {"SystemSharedMemoryUnregisterRequest", "1:name:string"},
      {"CudaSharedMemoryStatusRequest", "1:name:string"},
      {"CudaSharedMemoryStatusResponse", "1:regions:map<string,RegionStatus>"},
      {"CudaSharedMemoryStatusResponse.RegionStatus", "1:name:string 2:device_id:uint64 3:byte_size:uint64"},
      {"CudaSharedMemoryRegisterRequest",
       "1:name:string 2:raw_handle:bytes 3:device_id:int64 4:byte_size:uint64"},
      {"CudaSharedMemoryUnregisterRequest", "1:name:string"},
  };
  expect_schema(*inference::ModelConfigRequest::descriptor()->file(), published);
}

TEST(ProtocolFields, OfTheModelConfiguration) {
  const Schema published{
      {"DataType",
       "0:TYPE_INVALID 1:TYPE_BOOL 2:TYPE_UINT8 3:TYPE_UINT16 4:TYPE_UINT32 5:TYPE_UINT64 6:TYPE_INT8 "
       "7:TYPE_INT16 8:TYPE_INT32 9:TYPE_INT64 10:TYPE_FP16 11:TYPE_FP32 12:TYPE_FP64 13:TYPE_STRING "
       "14:TYPE_BF16"},
      {"ModelRateLimiter", "1:resources:Resource[] 2:priority:uint32"},
      {"ModelRateLimiter.Resource", "1:name:string 2:global:bool 3:count:uint32"},
      {"ModelInstanceGroup",
       "1:name:string 2:count:int32 3:gpus:int32[] 4:kind:Kind 5:profile:string[] "
       "6:rate_limiter:ModelRateLimiter 7:passive:bool 8:secondary_devices:SecondaryDevice[] "
       "9:host_policy:string"},
      {"ModelInstanceGroup.Kind", "0:KIND_AUTO 1:KIND_GPU 2:KIND_CPU 3:KIND_MODEL"},
      {"ModelInstanceGroup.SecondaryDevice", "1:kind:SecondaryDeviceKind 2:device_id:int64"},
      {"ModelInstanceGroup.SecondaryDevice.SecondaryDeviceKind", "0:KIND_NVDLA"},
      {"ModelTensorReshape", "1:shape:int64[]"},
      {"ModelInput",
       "1:name:string 2:data_type:DataType 3:format:Format 4:dims:int64[] 5:reshape:ModelTensorReshape "
       "6:is_shape_tensor:bool 7:allow_ragged_batch:bool 8:optional:bool 9:is_non_linear_format_io:bool"},
      {"ModelInput.Format", "0:FORMAT_NONE 1:FORMAT_NHWC 2:FORMAT_NCHW"},
      {"ModelOutput",
       "1:name:string 2:data_type:DataType 3:dims:int64[] 4:label_filename:string "
       "5:reshape:ModelTensorReshape 6:is_shape_tensor:bool 7:is_non_linear_format_io:bool"},
      {"BatchInput", "1:kind:Kind 2:target_name:string[] 3:data_type:DataType 4:source_input:string[]"},
      {"BatchInput.Kind",
       "0:BATCH_ELEMENT_COUNT 1:BATCH_ACCUMULATED_ELEMENT_COUNT 2:BATCH_ACCUMULATED_ELEMENT_COUNT_WITH_ZERO "
       "3:BATCH_MAX_ELEMENT_COUNT_AS_SHAPE 4:BATCH_ITEM_SHAPE 5:BATCH_ITEM_SHAPE_FLATTEN"},
      {"BatchOutput", "1:target_name:string[] 2:kind:Kind 3:source_input:string[]"},
      {"BatchOutput.Kind", "0:BATCH_SCATTER_WITH_INPUT_SHAPE"},
      {"ModelVersionPolicy", "1:latest:Latest? 2:all:All? 3:specific:Specific?"},
      {"ModelVersionPolicy.Latest", "1:num_versions:uint32"},
      {"ModelVersionPolicy.All", ""},
      {"ModelVersionPolicy.Specific", "1:versions:int64[]"},
      {"ModelOptimizationPolicy",
       "1:graph:Graph 2:priority:ModelPriority 3:cuda:Cuda 4:execution_accelerators:ExecutionAccelerators "
       "5:input_pinned_memory:PinnedMemoryBuffer 6:output_pinned_memory:PinnedMemoryBuffer "
       "7:gather_kernel_buffer_threshold:uint32 8:eager_batching:bool"},
      {"ModelOptimizationPolicy.Graph", "1:level:int32"},
      {"ModelOptimizationPolicy.ModelPriority", "0:PRIORITY_DEFAULT 1:PRIORITY_MAX 2:PRIORITY_MIN"},
      {"ModelOptimizationPolicy.Cuda",
       "1:graphs:bool 2:busy_wait_events:bool 3:graph_spec:GraphSpec[] 4:output_copy_stream:bool"},
      {"ModelOptimizationPolicy.Cuda.GraphSpec",
       "1:batch_size:int32 2:input:map<string,Shape> 3:graph_lower_bound:LowerBound"},
      {"ModelOptimizationPolicy.Cuda.GraphSpec.Shape", "1:dim:int64[]"},
      {"ModelOptimizationPolicy.Cuda.GraphSpec.LowerBound", "1:batch_size:int32 2:input:map<string,Shape>"},
      {"ModelOptimizationPolicy.ExecutionAccelerators",
       "1:gpu_execution_accelerator:Accelerator[] 2:cpu_execution_accelerator:Accelerator[]"},
      {"ModelOptimizationPolicy.ExecutionAccelerators.Accelerator",
       "1:name:string 2:parameters:map<string,string>"},
      {"ModelOptimizationPolicy.PinnedMemoryBuffer", "1:enable:bool"},
      {"ModelQueuePolicy",
       "1:timeout_action:TimeoutAction 2:default_timeout_microseconds:uint64 3:allow_timeout_override:bool "
       "4:max_queue_size:uint32"},
      {"ModelQueuePolicy.TimeoutAction", "0:REJECT 1:DELAY"},
      {"ModelDynamicBatching",
       "1:preferred_batch_size:int32[] 2:max_queue_delay_microseconds:uint64 3:preserve_ordering:bool "
       "4:priority_levels:uint64 5:default_priority_level:uint64 6:default_queue_policy:ModelQueuePolicy "
       "7:priority_queue_policy:map<uint64,ModelQueuePolicy>"},
      {"ModelSequenceBatching",
       "1:max_sequence_idle_microseconds:uint64 2:control_input:ControlInput[] 3:direct:StrategyDirect? "
       "4:oldest:StrategyOldest? 5:state:State[] 6:iterative_sequence:bool"},
      {"ModelSequenceBatching.Control",
       "1:kind:Kind 2:int32_false_true:int32[] 3:fp32_false_true:float[] 4:data_type:DataType "
       "5:bool_false_true:bool[]"},
      {"ModelSequenceBatching.Control.Kind",
       "0:CONTROL_SEQUENCE_START 1:CONTROL_SEQUENCE_READY 2:CONTROL_SEQUENCE_END 3:CONTROL_SEQUENCE_CORRID"},
      {"ModelSequenceBatching.ControlInput", "1:name:string 2:control:Control[]"},
      {"ModelSequenceBatching.InitialState",
       "1:data_type:DataType 2:dims:int64[] 3:zero_data:bool? 4:data_file:string? 5:name:string"},
      {"ModelSequenceBatching.State",
       "1:input_name:string 2:output_name:string 3:data_type:DataType 4:dims:int64[] "
       "5:initial_state:InitialState[] 6:use_same_buffer_for_input_output:bool 7:use_growable_memory:bool"},
      {"ModelSequenceBatching.StrategyDirect",
       "1:max_queue_delay_microseconds:uint64 2:minimum_slot_utilization:float"},
      {"ModelSequenceBatching.StrategyOldest",
       "1:max_candidate_sequences:int32 2:preferred_batch_size:int32[] 3:max_queue_delay_microseconds:uint64 "
       "4:preserve_ordering:bool"},
      {"ModelEnsembling", "1:step:Step[] 2:max_inflight_requests:uint32"},
      {"ModelEnsembling.Step",
       "1:model_name:string 2:model_version:int64 3:input_map:map<string,string> "
       "4:output_map:map<string,string> 5:model_namespace:string"},
      {"ModelParameter", "1:string_value:string"},
      {"ModelWarmup", "1:name:string 2:batch_size:uint32 3:inputs:map<string,Input> 4:count:uint32"},
      {"ModelWarmup.Input",
       "1:data_type:DataType 2:dims:int64[] 3:zero_data:bool? 4:random_data:bool? 5:input_data_file:string?"},
      {"ModelOperations", "1:op_library_filename:string[]"},
      {"ModelTransactionPolicy", "1:decoupled:bool"},
      {"ModelRepositoryAgents", "1:agents:Agent[]"},
      {"ModelRepositoryAgents.Agent", "1:name:string 2:parameters:map<string,string>"},
      {"ModelResponseCache", "1:enable:bool"},
      {"ModelMetrics", "1:metric_control:MetricControl[]"},
      {"ModelMetrics.MetricControl",
       "1:metric_identifier:MetricIdentifier 2:histogram_options:HistogramOptions?"},
      {"ModelMetrics.MetricControl.MetricIdentifier", "1:family:string"},
      {"ModelMetrics.MetricControl.HistogramOptions", "1:buckets:double[]"},
      {"ModelConfig",
       "1:name:string 2:platform:string 3:version_policy:ModelVersionPolicy 4:max_batch_size:int32 "
       "5:input:ModelInput[] 6:output:ModelOutput[] 7:instance_group:ModelInstanceGroup[] "
       "8:default_model_filename:string 9:cc_model_filenames:map<string,string> "
       "10:metric_tags:map<string,string> 11:dynamic_batching:ModelDynamicBatching? "
       "12:optimization:ModelOptimizationPolicy 13:sequence_batching:ModelSequenceBatching? "
       "14:parameters:map<string,ModelParameter> 15:ensemble_scheduling:ModelEnsembling? "
       "16:model_warmup:ModelWarmup[] 17:backend:string 18:model_operations:ModelOperations "
       "19:model_transaction_policy:ModelTransactionPolicy 20:batch_input:BatchInput[] "
       "21:batch_output:BatchOutput[] 23:model_repository_agents:ModelRepositoryAgents "
       "24:response_cache:ModelResponseCache 25:runtime:string 26:model_metrics:ModelMetrics"},
  };
  expect_schema(*inference::ModelConfig::descriptor()->file(), published);
}

}  // namespace
}  // namespace oipcheck
