#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "mocks/service/service.h"

namespace oipcheck {

// Takes the serialized reply. Called exactly once, from any thread.
using GrpcReply = std::function<void(Result<std::string>)>;

// The protocol's methods, with no sockets. `path` is "/package.Service/Method". Does not wait for the model.
void call_grpc_method(const Service& service, std::string_view path, std::string_view message,
                      const GrpcReply& reply);

}  // namespace oipcheck
