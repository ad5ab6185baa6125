#include "mocks/rest/tls_context.h"

#include <openssl/err.h>

namespace oipcheck::mocks {
namespace {

std::shared_ptr<BIO> reader_of(const std::string& text) {
  return {BIO_new_mem_buf(text.data(), static_cast<int>(text.size())), BIO_free};
}

// This keeps OpenSSL from asking the terminal.
int no_password(char* /*buffer*/, int /*size*/, int /*writing*/, void* /*data*/) { return -1; }

std::vector<std::shared_ptr<X509>> certificates_in(const std::string& text) {
  std::vector<std::shared_ptr<X509>> certificates;
  const auto reader = reader_of(text);
  while (X509* certificate = PEM_read_bio_X509(reader.get(), nullptr, no_password, nullptr))
    certificates.emplace_back(certificate, X509_free);
  ERR_clear_error();
  return certificates;
}

}  // namespace

Result<TlsContext> make_tls_context(const ServerTls& tls) {
  if (!tls.enabled()) return TlsContext();
  TlsContext context(SSL_CTX_new(TLS_server_method()), SSL_CTX_free);
  const auto chain = certificates_in(tls.certificate_chain);
  const std::shared_ptr<EVP_PKEY> key(
      PEM_read_bio_PrivateKey(reader_of(tls.key).get(), nullptr, no_password, nullptr), EVP_PKEY_free);
  if (chain.empty() || !key)
    return invalid_argument("TLS needs a certificate, and a private key with no password");
  bool sound =
      context && SSL_CTX_use_cert_and_key(context.get(), chain.front().get(), key.get(), nullptr, 1) == 1;
  for (std::size_t i = 1; sound && i < chain.size(); ++i)
    sound = SSL_CTX_add1_chain_cert(context.get(), chain[i].get()) == 1;
  if (!sound) return invalid_argument("the TLS key does not belong to the certificate, or is too weak");
  if (tls.client_authorities.empty()) return context;

  const auto authorities = certificates_in(tls.client_authorities);
  for (const auto& authority : authorities)
    sound = sound && X509_STORE_add_cert(SSL_CTX_get_cert_store(context.get()), authority.get()) == 1;
  if (!sound || authorities.empty()) return invalid_argument("the clients' authority holds no certificate");
  SSL_CTX_set_verify(context.get(), SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, nullptr);
  // Without one, OpenSSL refuses a client that resumes a session.
  constexpr unsigned char kSessionContext = 1;
  SSL_CTX_set_session_id_context(context.get(), &kSessionContext, 1);
  return context;
}

}  // namespace oipcheck::mocks
