#include "backends/triton_host/api_table.h"

namespace oipcheck::backends {

void* find_api_function(const char* name) {
  static const ApiTable kTable = [] {
    ApiTable table;
    for (const auto part : {server_functions, model_functions, request_functions, response_functions,
                            metric_functions, inference_functions})
      table.merge(part());
    return table;
  }();
  const auto found = kTable.find(name);
  return found == kTable.end() ? nullptr : found->second;
}

void* refuse_api_function(const char* name) {
  const std::scoped_lock lock(host().mutex);
  host().current_call = name;
  host().emit({HostEvent::Kind::kCall, name});
  host().emit({HostEvent::Kind::kUnsupported, name});
  return host().new_error(unimplemented("{} is unsupported in oipcheck", name));
}

Status misuse_of(const BadHandle& bad) {
  const std::string_view call = host().current_call;
  // Triton takes that for a plain error, and its own identity backend counts on it.
  if (bad.handle == nullptr &&
      (call.starts_with("TRITONBACKEND_ResponseSet") || call == "TRITONBACKEND_ResponseSend" ||
       call == "TRITONBACKEND_ResponseOutput"))
    return invalid_argument("the response is null");
  const bool ended = host().handles.has_ended(bad.handle);
  if (ended && call == "TRITONBACKEND_RequestRelease")
    return host().breach("backend.released-once", "a request was released twice");
  if (ended && call == "TRITONBACKEND_ResponseSend")
    return host().breach("backend.answered-once",
                         "a response was sent twice, or with an error that was deleted");
  std::string_view given = "a pointer that is no such handle";
  if (ended) {
    given = "a handle that had been released, sent or deleted";
  } else if (bad.handle == nullptr) {
    given = "a null handle";
  }
  return host().breach("backend.live-handles", fmt::format("{} was given {}", call, given));
}

}  // namespace oipcheck::backends
