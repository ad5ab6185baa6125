#pragma once

#include <optional>
#include <string>

#include "backends/tensor/status.h"

namespace oipcheck::transport {

struct Login {
  std::string user;
  std::string password;
};

struct BaseUrl {
  std::string url;  // With a scheme, and with neither the login nor a trailing slash.
  std::optional<Login> login;
};

// From [http[s]://][USER[:PASSWORD]@]HOST[:PORT][/BASE].
Result<BaseUrl> parse_base_url(const std::string& text);

// Where a Location header points, unless that is another scheme, host or port than `from`'s.
std::optional<std::string> resolve_on_same_origin(const std::string& from, const std::string& location);

}  // namespace oipcheck::transport
