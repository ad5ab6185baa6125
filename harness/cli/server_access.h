#pragma once

// How a command reaches another server, as its flags say.

#include "harness/cli/commands.h"
#include "harness/reports/secrets.h"
#include "harness/reports/shell_lines.h"
#include "harness/targets/remote_server.h"

namespace oipcheck::harness {

// This is what the flags about a server say, once they have been checked.
struct ServerAccess {
  RemoteOptions remote;
  std::optional<double> wait_seconds;

  RerunFlags flags;
};

// Adds the credentials to known_secrets().
Result<ServerAccess> server_access(const ServerOptions& options, std::size_t default_max_reply_bytes);

// Waits for the models, or with none for the server, if the user has asked for that. Models that may be
// missing are waited for just the same.
Result<std::unique_ptr<RemoteServer>> connect(const ServerAccess& access,
                                              std::span<const conformance::ModelVersion> models,
                                              bool may_be_missing = false);

// Returns the files that --header @FILE names.
std::vector<std::string> header_files(const ServerOptions& options);

}  // namespace oipcheck::harness
