#pragma once

#include <openssl/ssl.h>

#include <memory>

#include "mocks/engine/server.h"

namespace oipcheck::mocks {

using TlsContext = std::shared_ptr<SSL_CTX>;

// Null if TLS is not enabled.
Result<TlsContext> make_tls_context(const ServerTls& tls);

}  // namespace oipcheck::mocks
