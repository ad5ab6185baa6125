#include "transport/clients/grpc_channel.h"

#include <grpcpp/create_channel.h>
#include <grpcpp/security/credentials.h>

namespace oipcheck::transport {
namespace {

using Credentials = std::shared_ptr<grpc::ChannelCredentials>;

Credentials unverified_credentials(const grpc::SslCredentialsOptions& pem) {
  namespace tls = grpc::experimental;
  tls::TlsChannelCredentialsOptions options;
  options.set_verify_server_certs(false);
  options.set_check_call_host(false);
  options.set_certificate_verifier(std::make_shared<tls::NoOpCertificateVerifier>());
  if (!pem.pem_cert_chain.empty()) {
    options.set_certificate_provider(std::make_shared<tls::StaticDataCertificateProvider>(
        std::vector{tls::IdentityKeyCertPair{pem.pem_private_key, pem.pem_cert_chain}}));
    options.watch_identity_key_cert_pairs();
  }
  return tls::TlsCredentials(options);
}

Result<Credentials> tls_credentials(const ConnectionOptions& options) {
  grpc::SslCredentialsOptions pem;
  OIP_ASSIGN(pem.pem_root_certs, read_pem(options.ca_certificates));
  OIP_ASSIGN(pem.pem_cert_chain, read_pem(options.certificate));
  OIP_ASSIGN(pem.pem_private_key, read_pem(options.key.empty() ? options.certificate : options.key));
  return options.insecure ? unverified_credentials(pem) : grpc::SslCredentials(pem);
}

grpc::ChannelArguments arguments_for(const std::string& address, const ConnectionOptions& options) {
  grpc::ChannelArguments arguments;
  // The client applies the limit itself, since the library's refusal would look just like the server's.
  arguments.SetMaxReceiveMessageSize(-1);
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  // Servers put tracebacks in the status, and the default of 8 KiB would turn that into a local error.
  arguments.SetInt(GRPC_ARG_MAX_METADATA_SIZE, 1 << 20);
  if (const auto host = find_header(options.headers, "Host")) {
    arguments.SetString(GRPC_ARG_DEFAULT_AUTHORITY, std::string(*host));
    // As on REST, the header only routes the call, and the certificate must be that of the address.
    std::string name = address.substr(0, address.rfind(':'));
    std::erase_if(name, [](char letter) { return letter == '[' || letter == ']'; });
    arguments.SetSslTargetNameOverride(name);
  }
  return arguments;
}

}  // namespace

Result<ChannelMaker> grpc_channel_maker(std::string address, const ConnectionOptions& options) {
  const bool tls =
      address.starts_with("grpcs://") || (options.mentions_tls() && !address.starts_with("grpc://"));
  if (address.starts_with("grpcs://") || address.starts_with("grpc://"))
    address.erase(0, address.find('/') + 2);
  const std::size_t colon = address.rfind(':');
  if (address.find('@') != std::string::npos)
    return invalid_argument("a gRPC address cannot hold a login; see --header");
  if (colon == 0 || colon == std::string::npos || address.find('/') != std::string::npos ||
      parse_number<std::uint16_t>(std::string_view(address).substr(colon + 1)).value_or(0) == 0) {
    return invalid_argument("{} is not HOST:PORT, like 127.0.0.1:8001", cite(address));
  }
  OIP_ASSIGN(const Credentials credentials,
             tls ? tls_credentials(options) : grpc::InsecureChannelCredentials());
  return ChannelMaker([=] {
    return grpc::CreateCustomChannel("dns:///" + address, credentials, arguments_for(address, options));
  });
}

}  // namespace oipcheck::transport
