#pragma once

// A TLS context holds the REST server's certificate, key and authorities in OpenSSL's form. All connections
// share one.

#include <openssl/ssl.h>

#include <memory>

#include "mocks/engine/server.h"

namespace oipcheck::mocks {

using TlsContext = std::shared_ptr<SSL_CTX>;

// Returns null if TLS is not enabled.
Result<TlsContext> make_tls_context(const ServerTls& tls);

}  // namespace oipcheck::mocks
