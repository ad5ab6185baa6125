#include "harness/cli/server_access.h"

namespace oipcheck::harness {
namespace {

std::chrono::milliseconds in_milliseconds(double seconds) {
  return std::chrono::ceil<std::chrono::milliseconds>(std::chrono::duration<double>(seconds));
}

void add_to_both(RerunFlags& flags, std::initializer_list<std::string> words) {
  flags.oipcheck.insert(flags.oipcheck.end(), words);
  flags.curl.insert(flags.curl.end(), words);
}

Status add_addresses(const ServerOptions& options, ServerAccess& access) {
  std::vector<std::string>& words = access.flags.oipcheck;
  if (options.rest) {
    OIP_ASSIGN(transport::BaseUrl base, transport::parse_base_url(*options.rest));
    if (base.login) {
      known_secrets().add_login(*base.login);
      access.flags.curl.insert(access.flags.curl.end(), {"--user", kMask});
      base.url.insert(base.url.find("//") + 2, fmt::format("{}@", kMask));
    }
    words.insert(words.end(), {"--rest", base.url});
  }
  if (options.grpc) words.insert(words.end(), {"--grpc", *options.grpc});
  return {};
}

Status add_credentials(const ServerOptions& options, ServerAccess& access) {
  for (const auto& [flag, path] :
       {std::pair("--cacert", options.cacert), {"--cert", options.cert}, {"--key", options.key}}) {
    OIP_TRY(transport::read_pem(path).status());
    if (!path.empty()) add_to_both(access.flags, {flag, path});
  }
  if (options.insecure) add_to_both(access.flags, {"--insecure"});
  for (const std::string& argument : options.headers) {
    const bool from_a_file = argument.starts_with('@');
    Headers headers;
    if (from_a_file) {
      OIP_ASSIGN(headers, transport::read_header_file(argument.substr(1)));
    } else {
      OIP_ASSIGN(headers.emplace_back(), transport::parse_header(argument));
    }
    if (from_a_file) add_to_both(access.flags, {"--header", argument});
    for (const auto& [name, value] : headers) {
      access.remote.connection.headers.emplace_back(name, value);
      known_secrets().add_header(name, value);
      if (!from_a_file)
        add_to_both(access.flags,
                    {"--header", fmt::format("{}: {}", name, to_lower(name) == "host" ? value : kMask)});
    }
  }
  return {};
}

}  // namespace

Result<ServerAccess> server_access(const ServerOptions& options, std::size_t default_max_reply_bytes) {
  ServerAccess access{{options.rest,
                       options.grpc,
                       in_milliseconds(options.timeout_seconds),
                       {options.cacert,
                        options.cert,
                        options.key,
                        options.insecure,
                        {},
                        options.max_reply_bytes.value_or(default_max_reply_bytes)}},
                      options.wait_seconds};
  if (!options.names_a_server() && (access.remote.connection.mentions_tls() || !options.headers.empty()))
    return invalid_argument("--cacert, --cert, --insecure and --header need --rest or --grpc");
  OIP_TRY(add_addresses(options, access));
  OIP_TRY(add_credentials(options, access));
  std::vector<std::string>& words = access.flags.oipcheck;
  if (options.timeout_seconds != kDefaultTimeoutSeconds)
    words.insert(words.end(), {"--timeout", fmt::format("{}", options.timeout_seconds)});
  if (options.max_reply_bytes)
    words.insert(words.end(), {"--max-reply-bytes", std::to_string(*options.max_reply_bytes)});
  return access;
}

Result<std::unique_ptr<RemoteServer>> connect(const ServerAccess& access,
                                              std::span<const conformance::ModelVersion> models,
                                              bool may_be_missing) {
  OIP_ASSIGN(std::unique_ptr<RemoteServer> server, RemoteServer::make(access.remote));
  if (!access.wait_seconds) return server;
  const Status status = server->wait_until_ready(models, in_milliseconds(*access.wait_seconds));
  if (!may_be_missing || models.empty()) OIP_TRY(status);
  return server;
}

std::vector<std::string> header_files(const ServerOptions& options) {
  std::vector<std::string> files;
  for (const std::string& argument : options.headers) {
    if (argument.starts_with('@')) files.push_back(argument.substr(1));
  }
  return files;
}

}  // namespace oipcheck::harness
