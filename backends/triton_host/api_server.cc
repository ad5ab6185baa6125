#include "backends/triton_host/api_table.h"

namespace oipcheck::backends {
namespace {

const char* name_at(std::size_t index, std::initializer_list<const char*> names) {
  return index < names.size() ? names.begin()[index] : "<invalid>";
}

ApiTable naming_functions() {
  return {
      OIP_API(TRITONSERVER_DataTypeString,
              [](TRITONSERVER_DataType type) {
                const auto datatype = datatype_in(type);
                return datatype ? name_of(*datatype).data()
                                : "<invalid>";  // NOLINT(bugprone-suspicious-stringview-data-usage)
              }),
      OIP_API(TRITONSERVER_StringToDataType,
              [](const char* name) {
                const auto datatype = parse_datatype(name);
                return datatype ? api_type_of(*datatype) : TRITONSERVER_TYPE_INVALID;
              }),
      OIP_API(TRITONSERVER_DataTypeByteSize,
              [](TRITONSERVER_DataType type) {
                return static_cast<std::uint32_t>(element_size(datatype_in(type).value_or(DataType::kBytes)));
              }),
      OIP_API(TRITONSERVER_MemoryTypeString,
              [](TRITONSERVER_MemoryType type) { return name_at(type, {"CPU", "CPU_PINNED", "GPU"}); }),
      OIP_API(TRITONSERVER_ParameterTypeString,
              [](TRITONSERVER_ParameterType type) {
                return name_at(type, {"STRING", "INT", "BOOL", "DOUBLE", "BYTES"});
              }),
      OIP_API(
          TRITONSERVER_InstanceGroupKindString,
          [](TRITONSERVER_InstanceGroupKind kind) { return name_at(kind, {"AUTO", "CPU", "GPU", "MODEL"}); }),
      OIP_API(TRITONSERVER_InferenceTraceLevelString, [](int) { return "<unsupported>"; }),
      OIP_API(TRITONSERVER_InferenceTraceActivityString, [](int) { return "<unsupported>"; }),
  };
}

ApiTable error_and_message_functions() {
  return {
      OIP_API(TRITONSERVER_ErrorNew,
              [](TRITONSERVER_Error_Code code, const char* text) { return host().new_error(code, text); }),
      OIP_API(TRITONSERVER_ErrorDelete, [](TRITONSERVER_Error* error) { delete_object<ErrorObject>(error); }),
      OIP_API(TRITONSERVER_ErrorCode, [](ErrorObject& error) { return error.code; }),
      OIP_API(TRITONSERVER_ErrorMessage, [](ErrorObject& error) { return error.text.c_str(); }),
      OIP_API(TRITONSERVER_ErrorCodeString,
              [](ErrorObject& error) {
                return name_at(error.code, {"Unknown", "Internal", "Not found", "Invalid argument",
                                            "Unavailable", "Unsupported", "Already exists", "Cancelled"});
              }),
      OIP_API(TRITONSERVER_MessageNewFromSerializedJson,
              [](TRITONSERVER_Message** message, const char* json, std::size_t size) {
                add_to_give_back(message, MessageObject{{}, {json, size}}, "a message");
              }),
      OIP_API(TRITONSERVER_MessageSerializeToJson,
              [](MessageObject& message, const char** json, std::size_t* size) {
                *json = message.json.c_str();
                *size = message.json.size();
              }),
      OIP_API(TRITONSERVER_MessageDelete,
              [](TRITONSERVER_Message* handle) {
                if (const auto* message = host().handles.find<MessageObject>(handle);
                    message != nullptr && message->lent)
                  return host().breach("backend.live-handles",
                                       "TRITONSERVER_MessageDelete was given a message that the server owns");
                delete_object<MessageObject>(handle);
                return Status();
              }),
      OIP_API(TRITONSERVER_LogIsEnabled,
              [](TRITONSERVER_LogLevel level) { return level != TRITONSERVER_LOG_VERBOSE; }),
      OIP_API(TRITONSERVER_LogMessage,
              [](TRITONSERVER_LogLevel level, const char*, int, const char* text) {
                if (level != TRITONSERVER_LOG_VERBOSE)
                  host().emit({HostEvent::Kind::kLog,
                               name_at(level, {"backend info", "backend warning", "backend error"}),
                               printable(text)});
              }),
  };
}

ApiTable attribute_functions() {
  return {
      OIP_API(TRITONSERVER_BufferAttributesNew,
              [](TRITONSERVER_BufferAttributes** attributes) {
                add_to_give_back(attributes, AttributesObject(), "a set of attributes");
              }),
      OIP_API(TRITONSERVER_BufferAttributesDelete,
              [](TRITONSERVER_BufferAttributes* attributes) { delete_object<AttributesObject>(attributes); }),
      OIP_API(TRITONSERVER_BufferAttributesByteSize,
              [](AttributesObject& buffer, std::size_t* size) { *size = buffer.size_bytes; }),
      OIP_API(TRITONSERVER_BufferAttributesMemoryType,
              [](AttributesObject& buffer, TRITONSERVER_MemoryType* memory) { *memory = buffer.memory; }),
      OIP_API(TRITONSERVER_BufferAttributesMemoryTypeId,
              [](AttributesObject& buffer, std::int64_t* device) { *device = buffer.device; }),
      OIP_API(TRITONSERVER_BufferAttributesCudaIpcHandle,
              [](AttributesObject&, void** handle) { *handle = nullptr; }),
      OIP_API(TRITONSERVER_BufferAttributesSetByteSize,
              [](AttributesObject& buffer, std::size_t size) { buffer.size_bytes = size; }),
      OIP_API(TRITONSERVER_BufferAttributesSetMemoryType,
              [](AttributesObject& buffer, TRITONSERVER_MemoryType memory) { buffer.memory = memory; }),
      OIP_API(TRITONSERVER_BufferAttributesSetMemoryTypeId,
              [](AttributesObject& buffer, std::int64_t device) { buffer.device = device; }),
  };
}

}  // namespace

ApiTable server_functions() {
  ApiTable table{OIP_API(TRITONSERVER_ApiVersion, [](std::uint32_t* major, std::uint32_t* minor) {
    constexpr std::uint32_t kMinor = 34;
    *major = 1;
    *minor = kMinor;
  })};
  for (const auto part : {naming_functions, error_and_message_functions, attribute_functions})
    table.merge(part());
  return table;
}

}  // namespace oipcheck::backends
