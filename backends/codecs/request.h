#pragma once

// A Request is anything that can be sent to a server: an inference, which a codec encodes, a call of
// `generate`, or a call that is given as its bytes.

#include <string>
#include <variant>

#include "backends/codecs/calls.h"
#include "backends/codecs/headers.h"
#include "backends/tensor/messages.h"

namespace oipcheck {

inline constexpr std::string_view kModelPlaceholder = "{model}";

struct RawRest {
  std::string model;  // Replaces kModelPlaceholder in the path.
  std::string method;
  std::string path;
  Headers headers;
  std::string body;

  std::string path_with_model() const {
    std::string whole = path;
    for (std::size_t at = 0; (at = whole.find(kModelPlaceholder)) != std::string::npos;)
      whole.replace(at, kModelPlaceholder.size(), escape_path_segment(model));
    return whole;
  }
};

struct RawGrpc {
  std::string model;  // The model that the message names, if any.
  std::string method;
  std::string body;
};

// Its body has no datatypes and no shapes, so only the server can turn it into tensors.
struct GenerateRequest {
  std::string model;
  std::string version;
  Action action = Action::kGenerateStream;
  std::string body;

  Route route() const { return {action, model, version}; }
};

using Request = std::variant<InferRequest, RawRest, RawGrpc, GenerateRequest>;

// Returns the model that the request says it is for, which a raw one may leave empty.
inline const std::string& model_of(const Request& request) {
  return std::visit([](const auto& any) -> const std::string& { return any.model; }, request);
}

}  // namespace oipcheck
