#pragma once

// These functions read the address of a REST server, and the redirects that it sends.

#include <optional>
#include <string>

#include "backends/tensor/status.h"

namespace oipcheck::transport {

struct Login {
  std::string user;
  std::string password;
};

struct BaseUrl {
  std::string url;  // It has a scheme, and neither the login nor a trailing slash.
  std::optional<Login> login;
};

// Reads [http[s]://][USER[:PASSWORD]@]HOST[:PORT][/BASE].
Result<BaseUrl> parse_base_url(const std::string& text);

// Returns where a Location header points, unless that is another scheme, host or port than `from`'s.
std::optional<std::string> resolve_on_same_origin(const std::string& from, const std::string& location);

}  // namespace oipcheck::transport
