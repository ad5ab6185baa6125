// Uses the parts of the API that the example does not. The model's name chooses which; tour.yaml has the
// cases.
#include <cstring>
#include <string>
#include <thread>

#include "backends/triton_host/triton_api.h"

// NOLINTBEGIN(readability-identifier-naming)
extern "C" TRITONSERVER_Error* TRITONSERVER_ServerIsLive(TRITONSERVER_Server*, bool*);

namespace {

constexpr uint32_t kFinal = TRITONSERVER_RESPONSE_COMPLETE_FINAL;
constexpr int64_t kOne[] = {1};

std::thread streamer;

// The text of an error, which it deletes.
std::string text_of(TRITONSERVER_Error* error) {
  std::string text = error == nullptr ? "ok" : TRITONSERVER_ErrorMessage(error);
  TRITONSERVER_ErrorDelete(error);
  return text;
}

std::string name_of(TRITONBACKEND_Model* model) {
  const char* name = nullptr;
  TRITONBACKEND_ModelName(model, &name);
  return name;
}

std::string place(TRITONSERVER_MemoryType type, int64_t device) {
  return TRITONSERVER_MemoryTypeString(type) + std::to_string(device);
}

struct Piece {
  const void* bytes = nullptr;
  uint64_t size = 0;
  TRITONSERVER_MemoryType type = TRITONSERVER_MEMORY_CPU;
  int64_t device = 0;
};

Piece piece_of(TRITONBACKEND_Request* request, const char* name, uint32_t index) {
  TRITONBACKEND_Input* input = nullptr;
  Piece piece;
  TRITONBACKEND_RequestInput(request, name, &input);
  text_of(TRITONBACKEND_InputBuffer(input, index, &piece.bytes, &piece.size, &piece.type, &piece.device));
  return piece;
}

int8_t value_of(TRITONBACKEND_Request* request, const char* name) {
  return *static_cast<const int8_t*>(piece_of(request, name, 0).bytes);
}

// Returns where it was granted.
std::string put(TRITONBACKEND_Response* response, int value, uint64_t size = 1) {
  TRITONBACKEND_Output* output = nullptr;
  void* buffer = nullptr;
  Piece piece;
  const int64_t shape[] = {static_cast<int64_t>(size)};
  TRITONBACKEND_ResponseOutput(response, &output, "Y", TRITONSERVER_TYPE_INT8, shape, 1);
  TRITONBACKEND_OutputBuffer(output, &buffer, size, &piece.type, &piece.device);
  if (size > 0) std::memset(buffer, value, size);
  return place(piece.type, piece.device);
}

void repeat_parameters(TRITONBACKEND_Request* request, TRITONBACKEND_Response* response) {
  uint32_t count = 0;
  TRITONBACKEND_RequestParameterCount(request, &count);
  for (uint32_t i = 0; i < count; ++i) {
    const char* name = nullptr;
    TRITONSERVER_ParameterType type = TRITONSERVER_PARAMETER_BYTES;
    const void* value = nullptr;
    TRITONBACKEND_RequestParameter(request, i, &name, &type, &value);
    if (type == TRITONSERVER_PARAMETER_STRING)
      TRITONBACKEND_ResponseSetStringParameter(response, name, static_cast<const char*>(value));
    if (type == TRITONSERVER_PARAMETER_INT)
      TRITONBACKEND_ResponseSetIntParameter(response, name, *static_cast<const int64_t*>(value));
    if (type == TRITONSERVER_PARAMETER_BOOL)
      TRITONBACKEND_ResponseSetBoolParameter(response, name, *static_cast<const bool*>(value));
    if (type == TRITONSERVER_PARAMETER_DOUBLE)
      TRITONBACKEND_ResponseSetDoubleParameter(response, name, *static_cast<const double*>(value));
  }
}

void describe(TRITONBACKEND_Model* model, TRITONBACKEND_Request* request, TRITONBACKEND_Response* response) {
  const auto say = [&](const char* name, const std::string& text) {
    TRITONBACKEND_ResponseSetStringParameter(response, name, text.c_str());
  };
  repeat_parameters(request, response);
  std::string pieces;
  for (uint32_t i = 0; piece_of(request, "X", i).bytes != nullptr; ++i) {
    const Piece piece = piece_of(request, "X", i);
    pieces += std::to_string(piece.size) + "@" + place(piece.type, piece.device) + ";";
  }
  say("pieces", pieces);
  say("granted", put(response, 0, 0));

  TRITONBACKEND_Backend* backend = nullptr;
  TRITONBACKEND_MemoryManager* manager = nullptr;
  TRITONBACKEND_ModelBackend(model, &backend);
  TRITONBACKEND_BackendMemoryManager(backend, &manager);
  void* block = nullptr;
  say("pinned",
      text_of(TRITONBACKEND_MemoryManagerAllocate(manager, &block, TRITONSERVER_MEMORY_CPU_PINNED, 0, 512)));
  if (block != nullptr) TRITONBACKEND_MemoryManagerFree(manager, block, TRITONSERVER_MEMORY_CPU_PINNED, 0);
  TRITONSERVER_Server* server = nullptr;
  bool live = false;
  TRITONBACKEND_ModelServer(model, &server);
  say("live", text_of(TRITONSERVER_ServerIsLive(server, &live)));
}

// Adds X to the state, unless X is 0.
void count(TRITONBACKEND_Request* request, TRITONBACKEND_Response* response) {
  uint32_t flags = 0;
  TRITONBACKEND_RequestFlags(request, &flags);
  TRITONBACKEND_ResponseSetIntParameter(response, "flags", flags);
  uint64_t id = 0;
  TRITONBACKEND_RequestCorrelationId(request, &id);
  TRITONBACKEND_ResponseSetBoolParameter(response, "has_id", id != 0);
  const int sum = value_of(request, "X") + value_of(request, "BEFORE");
  put(response, sum);
  if (value_of(request, "X") == 0) return;
  TRITONBACKEND_State* state = nullptr;
  void* buffer = nullptr;
  Piece piece;
  TRITONBACKEND_StateNew(&state, request, "AFTER", TRITONSERVER_TYPE_INT8, kOne, 1);
  TRITONBACKEND_StateBuffer(state, &buffer, 1, &piece.type, &piece.device);
  std::memset(buffer, sum, 1);
  TRITONBACKEND_StateUpdate(state);
}

// Counts down from X, on a thread of its own and after the release.
void stream(TRITONBACKEND_Request* request) {
  TRITONBACKEND_ResponseFactory* factory = nullptr;
  TRITONBACKEND_ResponseFactoryNew(&factory, request);
  const int8_t start = value_of(request, "X");
  TRITONBACKEND_RequestRelease(request, TRITONSERVER_REQUEST_RELEASE_ALL);
  if (streamer.joinable()) streamer.join();
  streamer = std::thread([factory, start] {
    for (int8_t value = start; value > 0; --value) {
      TRITONBACKEND_Response* response = nullptr;
      TRITONBACKEND_ResponseNewFromFactory(&response, factory);
      put(response, value);
      TRITONBACKEND_ResponseSend(response, 0, nullptr);
    }
    TRITONBACKEND_ResponseFactorySendFlags(factory, kFinal);
    TRITONBACKEND_ResponseFactoryDelete(factory);
  });
}

}  // namespace

extern "C" TRITONSERVER_Error* TRITONBACKEND_ModelInitialize(TRITONBACKEND_Model* model) {
  if (name_of(model) != "completed") return nullptr;
  const std::string json =
      R"({"name": "completed", "backend": "tour", "instance_group": [{"kind": "KIND_CPU"}],
      "input": [{"name": "X", "data_type": "TYPE_INT8", "dims": [1]}],
      "output": [{"name": "Y", "data_type": "TYPE_INT8", "dims": [1]}]})";
  TRITONSERVER_Message* message = nullptr;
  TRITONSERVER_MessageNewFromSerializedJson(&message, json.data(), json.size());
  TRITONSERVER_Error* const error = TRITONBACKEND_ModelSetConfig(model, 1, message);
  TRITONSERVER_MessageDelete(message);
  return error;
}

extern "C" TRITONSERVER_Error* TRITONBACKEND_ModelInstanceFinalize(
    TRITONBACKEND_ModelInstance* /*instance*/) {
  if (streamer.joinable()) streamer.join();
  return nullptr;
}

extern "C" TRITONSERVER_Error* TRITONBACKEND_ModelInstanceExecute(TRITONBACKEND_ModelInstance* instance,
                                                                  TRITONBACKEND_Request** requests,
                                                                  uint32_t request_count) {
  TRITONBACKEND_Model* model = nullptr;
  TRITONBACKEND_ModelInstanceModel(instance, &model);
  const std::string name = name_of(model);
  if (name == "refusing") return TRITONSERVER_ErrorNew(TRITONSERVER_ERROR_INVALID_ARG, "not today");
  for (uint32_t i = 0; i < request_count; ++i) {
    if (name == "streaming") {
      stream(requests[i]);
      continue;
    }
    TRITONBACKEND_Response* response = nullptr;
    TRITONBACKEND_ResponseNew(&response, requests[i]);
    if (name == "describing") describe(model, requests[i], response);
    if (name == "counting") count(requests[i], response);
    if (name == "completed") put(response, value_of(requests[i], "X"));
    TRITONBACKEND_ResponseSend(response, kFinal, nullptr);
    TRITONBACKEND_RequestRelease(requests[i], TRITONSERVER_REQUEST_RELEASE_ALL);
  }
  return nullptr;
}
// NOLINTEND(readability-identifier-naming)
