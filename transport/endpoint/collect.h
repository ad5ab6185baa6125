#pragma once

// These functions run a whole stream, and return each message under its request, with the time at which it
// came. If there is a `limit`, they cancel the stream once they have so many messages.

#include "transport/endpoint/endpoint.h"

namespace oipcheck::transport {

StreamReply collect_stream(Endpoint& endpoint, std::span<const InferRequest> requests,
                           const SendOptions& options, std::optional<std::size_t> limit = {});

StreamReply collect_generated(Endpoint& endpoint, const GenerateRequest& request, const SendOptions& options,
                              std::optional<std::size_t> limit = {});

}  // namespace oipcheck::transport
