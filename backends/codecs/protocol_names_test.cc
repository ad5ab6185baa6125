// Holds the names that our client and our mock share against the published ones. A misspelling that both
// make would pass every test between the two.
//
// The expected text follows the Open Inference Protocol, the pages on Triton's extensions and MLServer's
// page on content types. It must never be built from the constants that it checks.
#include <google/protobuf/text_format.h>

#include "backends/codecs/calls.h"
#include "backends/codecs/content_types.h"
#include "backends/codecs/grpc_codec.h"
#include "backends/codecs/grpc_status.h"
#include "backends/codecs/proto_json.h"
#include "backends/codecs/rest_codec.h"
#include "backends/codecs/rest_extensions.h"
#include "backends/codecs/rest_metadata.h"
#include "backends/tensor/extensions.h"
#include "backends/tensor/testing.h"

namespace oipcheck {
namespace {

using enum Action;
using testing::ElementsAre;

TEST(ProtocolNames, OfTheGrpcServiceAndItsMethods) {
  EXPECT_EQ(kGrpcServicePath, "/inference.GRPCInferenceService/");
  const std::map<Action, std::string_view> methods{
      {kLive, "ServerLive"},
      {kReady, "ServerReady"},
      {kModelReady, "ModelReady"},
      {kServerMetadata, "ServerMetadata"},
      {kModelMetadata, "ModelMetadata"},
      {kInfer, "ModelInfer"},
      {kStreamInfer, "ModelStreamInfer"},
      {kModelConfig, "ModelConfig"},
      {kStatistics, "ModelStatistics"},
      {kIndex, "RepositoryIndex"},
      {kLoad, "RepositoryModelLoad"},
      {kUnload, "RepositoryModelUnload"},
      {kSystemStatus, "SystemSharedMemoryStatus"},
      {kSystemRegister, "SystemSharedMemoryRegister"},
      {kSystemUnregister, "SystemSharedMemoryUnregister"},
      {kCudaStatus, "CudaSharedMemoryStatus"},
      {kCudaRegister, "CudaSharedMemoryRegister"},
      {kCudaUnregister, "CudaSharedMemoryUnregister"},
      {kTraceSetting, "TraceSetting"},
      {kLogSettings, "LogSettings"},
      {kGenerate, ""},
      {kGenerateStream, ""},
      {kInferEvents, ""},
  };
  EXPECT_EQ(methods.size(), static_cast<std::size_t>(kCount)) << "A new call belongs in this file's lists.";
  for (const auto& [action, method] : methods) {
    EXPECT_EQ(grpc_method_of(action), method);
    EXPECT_EQ(find_grpc_action(method),
              std::string_view(method).empty() ? std::nullopt : std::optional(action))
        << method;
  }
}

TEST(ProtocolNames, OfTheRestRoutes) {
  const std::vector<std::tuple<std::string_view, std::string_view, Route>> routes{
      {"GET", "/v2/health/live", {kLive}},
      {"GET", "/v2/health/ready", {kReady}},
      {"GET", "/v2/models/m/ready", {kModelReady, "m"}},
      {"GET", "/v2/models/m/versions/3/ready", {kModelReady, "m", "3"}},
      {"GET", "/v2", {kServerMetadata}},
      {"GET", "/v2/models/m", {kModelMetadata, "m"}},
      {"GET", "/v2/models/m/versions/3", {kModelMetadata, "m", "3"}},
      {"POST", "/v2/models/m/infer", {kInfer, "m"}},
      {"POST", "/v2/models/m/versions/3/infer", {kInfer, "m", "3"}},
      {"GET", "/v2/models/m/config", {kModelConfig, "m"}},
      {"GET", "/v2/models/m/versions/3/config", {kModelConfig, "m", "3"}},
      {"GET", "/v2/models/stats", {kStatistics}},
      {"GET", "/v2/models/m/stats", {kStatistics, "m"}},
      {"GET", "/v2/models/m/versions/3/stats", {kStatistics, "m", "3"}},
      {"POST", "/v2/models/m/generate", {kGenerate, "m"}},
      {"POST", "/v2/models/m/versions/3/generate_stream", {kGenerateStream, "m", "3"}},
      {"POST", "/v2/models/m/infer_stream", {kInferEvents, "m"}},
      {"POST", "/v2/trace/setting", {kTraceSetting}},
      {"POST", "/v2/models/m/trace/setting", {kTraceSetting, "m"}},
      {"POST", "/v2/logging", {kLogSettings}},
      {"POST", "/v2/repository/index", {kIndex}},
      {"POST", "/v2/repository/models/m/load", {kLoad, "m"}},
      {"POST", "/v2/repository/models/m/unload", {kUnload, "m"}},
      {"GET", "/v2/systemsharedmemory/status", {kSystemStatus}},
      {"GET", "/v2/systemsharedmemory/region/r/status", {kSystemStatus, "r"}},
      {"POST", "/v2/systemsharedmemory/region/r/register", {kSystemRegister, "r"}},
      {"POST", "/v2/systemsharedmemory/unregister", {kSystemUnregister}},
      {"POST", "/v2/systemsharedmemory/region/r/unregister", {kSystemUnregister, "r"}},
      {"GET", "/v2/cudasharedmemory/status", {kCudaStatus}},
      {"GET", "/v2/cudasharedmemory/region/r/status", {kCudaStatus, "r"}},
      {"POST", "/v2/cudasharedmemory/region/r/register", {kCudaRegister, "r"}},
      {"POST", "/v2/cudasharedmemory/unregister", {kCudaUnregister}},
      {"POST", "/v2/cudasharedmemory/region/r/unregister", {kCudaUnregister, "r"}},
  };
  for (const auto& [method, path, route] : routes) {
    SCOPED_TRACE(path);
    EXPECT_EQ(http_method_of(route.action), method);
    EXPECT_EQ(path_of(route), path);
    const Route found = find_route(path).value_or(Route{kCount});
    EXPECT_EQ(std::tie(found.action, found.model, found.version),
              std::tie(route.action, route.model, route.version));
  }
}

TEST(ProtocolNames, OfHeadersAndMediaTypes) {
  EXPECT_EQ(kJsonLengthHeader, "Inference-Header-Content-Length");
  EXPECT_EQ(RestBody().content_type(), "application/json");
  EXPECT_EQ(RestBody{.json_length = 2}.content_type(), "application/octet-stream");
}

TEST(ProtocolNames, OfExtensions) {
  EXPECT_EQ(kBinaryExtension, "binary_tensor_data");
  EXPECT_EQ(kClassificationExtension, "classification");
  EXPECT_EQ(kSequenceExtension, "sequence");
  EXPECT_EQ(kStringSequenceExtension, "sequence(string_id)");
  EXPECT_EQ(kScheduleExtension, "schedule_policy");
  EXPECT_EQ(kConfigExtension, "model_configuration");
  EXPECT_EQ(kStatisticsExtension, "statistics");
  EXPECT_EQ(kRepositoryExtension, "model_repository");
  EXPECT_EQ(kUnloadDependentsExtension, "model_repository(unload_dependents)");
  EXPECT_EQ(kSystemMemoryExtension, "system_shared_memory");
  EXPECT_EQ(kCudaMemoryExtension, "cuda_shared_memory");
}

TEST(ProtocolNames, OfParameters) {
  const std::vector<std::pair<std::string_view, std::string_view>> names{
      {kSequenceId, "sequence_id"},
      {kSequenceStart, "sequence_start"},
      {kSequenceEnd, "sequence_end"},
      {kClassCount, "classification"},
      {kPriority, "priority"},
      {kQueueTimeout, "timeout"},
      {kRegionName, "shared_memory_region"},
      {kRegionOffset, "shared_memory_offset"},
      {kRegionBytes, "shared_memory_byte_size"},
      {kFinalResponse, "triton_final_response"},
      {kWantsEmptyFinal, "triton_enable_empty_final_response"},
      {kUnloadDependents, "unload_dependents"},
      {kConfigOverride, "config"},
      {kFileOverridePrefix, "file:"},
      {kContentType, "content_type"},
  };
  for (const auto& [ours, published] : names) EXPECT_EQ(ours, published);
}

TEST(ProtocolNames, OfContentTypes) {
  EXPECT_EQ(name_of(ContentType::kNumpy), "np");
  EXPECT_EQ(name_of(ContentType::kString), "str");
  EXPECT_EQ(name_of(ContentType::kBase64), "base64");
  EXPECT_EQ(name_of(ContentType::kDatetime), "datetime");
}

TEST(ProtocolNames, OfDatatypes) {
  using enum DataType;
  const std::vector<std::tuple<DataType, std::string_view, std::size_t>> datatypes{
      {kBool, "BOOL", 1},     {kUint8, "UINT8", 1}, {kUint16, "UINT16", 2}, {kUint32, "UINT32", 4},
      {kUint64, "UINT64", 8}, {kInt8, "INT8", 1},   {kInt16, "INT16", 2},   {kInt32, "INT32", 4},
      {kInt64, "INT64", 8},   {kFp16, "FP16", 2},   {kFp32, "FP32", 4},     {kFp64, "FP64", 8},
      {kBytes, "BYTES", 0},   {kBf16, "BF16", 2},
  };
  EXPECT_EQ(datatypes.size(), kDataTypes.size());
  for (const auto& [datatype, name, size_bytes] : datatypes) {
    EXPECT_EQ(name_of(datatype), name);
    EXPECT_EQ(parse_datatype(name), datatype) << name;
    EXPECT_EQ(element_size(datatype), size_bytes) << name;
  }
}

TEST(ProtocolNames, OfStatuses) {
  const std::vector<std::tuple<Code, int, int, std::string_view>> statuses{
      {Code::kOk, 200, 0, "OK"},
      {Code::kInvalidArgument, 400, 3, "INVALID_ARGUMENT"},
      {Code::kNotFound, 404, 5, "NOT_FOUND"},
      {Code::kUnimplemented, 501, 12, "UNIMPLEMENTED"},
      {Code::kInternal, 500, 13, "INTERNAL"},
      {Code::kUnavailable, 503, 14, "UNAVAILABLE"},
  };
  for (const auto& [code, http, grpc, grpc_name] : statuses) {
    EXPECT_EQ(http_status_of(code), http);
    EXPECT_EQ(grpc_status_of(code), grpc);
    EXPECT_EQ(grpc_status_name(grpc), grpc_name);
  }
}

TEST(JsonKeys, OfAnInferenceRequest) {
  const InferRequest request{.id = "7",
                             .parameters = {{"p", true}},
                             .inputs = {{"x", DataType::kInt8, {1}, "\5", {{"q", true}}}},
                             .outputs = {{"y", {{"r", true}}}}};
  const std::string json =
      R"({"id":"7","parameters":{"p":true},)"
      R"("inputs":[{"name":"x","datatype":"INT8","shape":[1],"parameters":{"q":true},"data":[5]}],)"
      R"("outputs":[{"name":"y","parameters":{"r":true}}]})";
  EXPECT_EQ(encode_rest_request(request, {})->bytes, json);
  EXPECT_EQ(decode_rest_request({json})->request, request);
}

TEST(JsonKeys, OfAnInferenceResponse) {
  const std::string json =
      R"({"model_name":"m","model_version":"3","id":"7","parameters":{"p":true},)"
      R"("outputs":[{"name":"y","datatype":"INT8","shape":[1],"parameters":{"q":true},"data":[5]}]})";
  const InferResponse response{
      "m", "3", "7", {{"p", true}}, {{"y", DataType::kInt8, {1}, "\5", {{"q", true}}}}};
  EXPECT_EQ(encode_rest_response(response, {})->bytes, json);
  EXPECT_EQ(encode_rest_response(*decode_rest_response({json}), {})->bytes, json);
}

TEST(JsonKeys, OfBinaryTensors) {
  InferRequest request{.inputs = {{"x", DataType::kInt8, {1}, "\5"}}};
  const std::string inputs =
      R"("inputs":[{"name":"x","datatype":"INT8","shape":[1],"parameters":{"binary_data_size":1}}])";

  const std::string all_outputs = R"({"parameters":{"binary_data_output":true},)" + inputs + "}";
  EXPECT_EQ(encode_rest_request(request, {.binary = true})->bytes, all_outputs + "\5");
  EXPECT_EQ(decode_rest_request({all_outputs, "\5"})->request, request);
  EXPECT_TRUE(decode_rest_request({all_outputs, "\5"})->binary_outputs.includes("y"));

  request.outputs = {{"y"}};
  const std::string one_output =
      "{" + inputs + R"(,"outputs":[{"name":"y","parameters":{"binary_data":true}}]})";
  EXPECT_EQ(encode_rest_request(request, {.binary = true})->bytes, one_output + "\5");
  EXPECT_TRUE(decode_rest_request({one_output, "\5"})->binary_outputs.includes("y"));
}

TEST(JsonKeys, OfMetadata) {
  const std::string server = R"({"name":"s","version":"1","extensions":["e"]})";
  EXPECT_EQ(encode_rest_metadata(ServerMetadata{"s", "1", {"e"}}), server);
  EXPECT_EQ(encode_rest_metadata(decode_rest_server_metadata(server)), server);

  const std::string model =
      R"({"name":"m","versions":["3"],"platform":"p","inputs":[{"name":"x","datatype":"INT8","shape":[-1]}],)"
      R"("outputs":[{"name":"y","datatype":"BOOL","shape":[2]}]})";
  const ModelMetadata metadata{
      "m", {"3"}, "p", {{"x", DataType::kInt8, {-1}}}, {{"y", DataType::kBool, {2}}}};
  EXPECT_EQ(encode_rest_metadata(metadata), model);
  EXPECT_EQ(encode_rest_metadata(decode_rest_model_metadata(model)), model);
}

TEST(JsonKeys, OfAnError) {
  EXPECT_EQ(encode_rest_error("no"), R"({"error":"no"})");
  EXPECT_EQ(decode_rest_error(R"({"error":"no"})"), "no");
}

// Serializes a message that is given in Protobuf's text form.
std::string message_from_text(const std::string& type, const std::string& text) {
  const auto message = new_message(type);
  if (message == nullptr || !google::protobuf::TextFormat::ParseFromString(text, message.get()))
    throw std::invalid_argument(fmt::format("not a {}: {}", type, text));
  return message->SerializeAsString();
}

TEST(JsonKeys, OfExtensionRequests) {
  struct Example {
    Route route;
    std::string json;
    std::string grpc_text;
  };
  const std::vector<Example> examples{
      {{kModelConfig, "m", "3"}, "", "name: 'm' version: '3'"},
      {{kStatistics, "m", "3"}, "", "name: 'm' version: '3'"},
      {{kIndex}, R"({"ready":true})", "ready: true"},
      {{kLoad, "m"},
       R"({"parameters":{"config":"{}"}})",
       "model_name: 'm' parameters { key: 'config' value { string_param: '{}' } }"},
      {{kLoad, "m"},
       R"({"parameters":{"file:1/f":"YWJj"}})",
       "model_name: 'm' parameters { key: 'file:1/f' value { bytes_param: 'abc' } }"},
      {{kLoad, "m"},
       R"({"parameters":{"n":2}})",
       "model_name: 'm' parameters { key: 'n' value { int64_param: 2 } }"},
      {{kUnload, "m"},
       R"({"parameters":{"unload_dependents":true}})",
       "model_name: 'm' parameters { key: 'unload_dependents' value { bool_param: true } }"},
      {{kSystemRegister, "r"},
       R"({"key":"/k","offset":8,"byte_size":16})",
       "name: 'r' key: '/k' offset: 8 byte_size: 16"},
      {{kCudaRegister, "r"},
       R"({"raw_handle":{"b64":"YWJj"},"device_id":1,"byte_size":16})",
       "name: 'r' raw_handle: 'abc' device_id: 1 byte_size: 16"},
  };
  for (const auto& [route, json, grpc_text] : examples) {
    SCOPED_TRACE(grpc_text);
    const std::string message =
        message_from_text(fmt::format("{}Request", grpc_method_of(route.action)), grpc_text);
    const RestExtensionCall call = extension_request_to_rest(route.action, message);
    EXPECT_EQ(path_of(call.route), path_of(route));
    EXPECT_EQ(call.body, json);
    EXPECT_EQ(*extension_request_from_rest({route, json}), message);
  }
}

TEST(JsonKeys, OfExtensionReplies) {
  const std::vector<std::tuple<Action, std::string, std::string>> examples{
      {kIndex, R"([{"name":"m","version":"3","state":"UNAVAILABLE","reason":"unloaded"}])",
       "models { name: 'm' version: '3' state: 'UNAVAILABLE' reason: 'unloaded' }"},
      {kStatistics, R"({"model_stats":[]})", ""},
      {kSystemStatus, R"([{"name":"r","key":"/k","offset":8,"byte_size":16}])",
       "regions { key: 'r' value { name: 'r' key: '/k' offset: 8 byte_size: 16 } }"},
      {kCudaStatus, R"([{"name":"r","device_id":1,"byte_size":16}])",
       "regions { key: 'r' value { name: 'r' device_id: 1 byte_size: 16 } }"},
  };
  for (const auto& [action, json, grpc_text] : examples) {
    const std::string message =
        message_from_text(fmt::format("{}Response", grpc_method_of(action)), grpc_text);
    EXPECT_EQ(extension_reply_to_rest(action, message), json);
    EXPECT_EQ(*extension_reply_from_rest(action, json), message) << json;
  }
}

// On REST the configuration has no wrapper, and its keys are the fields' names, not their camel case.
TEST(JsonKeys, OfAModelConfiguration) {
  const std::string message = message_from_text("ModelConfigResponse", "config { max_batch_size: 8 }");
  EXPECT_THAT(extension_reply_to_rest(kModelConfig, message), testing::HasSubstr(R"("max_batch_size":8)"));
  EXPECT_EQ(*extension_reply_from_rest(kModelConfig, R"({"max_batch_size":8})"), message);
}

std::vector<Action> calls_where(bool (*holds)(Action)) {
  std::vector<Action> actions;
  for (int number = 0; number < static_cast<int>(kCount); ++number) {
    if (const auto action = static_cast<Action>(number); holds(action)) actions.push_back(action);
  }
  return actions;
}

TEST(Calls, AreGroupedAsTheProtocolGroupsThem) {
  const auto is_core = [](Action action) { return !is_extension(action); };
  EXPECT_THAT(calls_where(is_core),
              ElementsAre(kLive, kReady, kModelReady, kServerMetadata, kModelMetadata, kInfer));
  EXPECT_THAT(calls_where(is_core), testing::ElementsAreArray(kCoreActions));
  EXPECT_THAT(calls_where(is_health), ElementsAre(kLive, kReady, kModelReady));
  EXPECT_THAT(calls_where(is_inference),
              ElementsAre(kInfer, kStreamInfer, kGenerate, kGenerateStream, kInferEvents));
}

}  // namespace
}  // namespace oipcheck
