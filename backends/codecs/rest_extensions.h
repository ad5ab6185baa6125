#pragma once

#include "backends/codecs/calls.h"
#include "backends/tensor/status.h"

// Translates between the REST form of an extension's call and its serialized gRPC messages. So the mock
// serves each call once, and each probe is written once.
namespace oipcheck {

struct RestExtensionCall {
  Route route;
  std::string body;
};

Result<std::string> extension_request_from_rest(const RestExtensionCall& call);
RestExtensionCall extension_request_to_rest(Action action, const std::string& message);

// Passes over fields that it does not know.
Result<std::string> extension_reply_from_rest(Action action, std::string_view body);
std::string extension_reply_to_rest(Action action, const std::string& message);

}  // namespace oipcheck
