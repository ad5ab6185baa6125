#pragma once

// This serves the calls of Triton's extensions. Each is written once, as a gRPC message, for both transports.

#include "mocks/service/service.h"

namespace oipcheck::mocks {

// Serves a call of an extension, other than the stream, from gRPC request to gRPC reply.
Result<std::string> call_extension(const ServiceCall& call, GrpcCall request);

}  // namespace oipcheck::mocks
