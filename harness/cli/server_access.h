#pragma once

#include "harness/cli/commands.h"
#include "harness/reports/secrets.h"
#include "harness/reports/shell_lines.h"
#include "harness/targets/remote_endpoint.h"

namespace oipcheck {

// The flags about a server, checked.
struct ServerAccess {
  RemoteOptions remote;
  std::optional<double> wait_seconds;
  Secrets secrets;
  RerunFlags flags;
};

Result<ServerAccess> server_access(const ServerOptions& options, std::size_t default_max_reply_bytes);

// Waits for the models, or with none for the server, if the user has asked for that.
Result<Endpoints> connect(const ServerAccess& access, std::span<const std::string> models);

}  // namespace oipcheck
