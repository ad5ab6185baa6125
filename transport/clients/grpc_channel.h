#pragma once

// A channel is gRPC's connection to a server. This makes channels from an address and the user's TLS options.

#include <grpcpp/channel.h>

#include <functional>
#include <memory>

#include "transport/clients/connection_options.h"

namespace oipcheck::transport {

using ChannelMaker = std::function<std::shared_ptr<grpc::Channel>()>;

// Checks the address and reads the certificates, but does not connect.
Result<ChannelMaker> grpc_channel_maker(std::string address, const ConnectionOptions& options);

}  // namespace oipcheck::transport
