#include "mocks/routes/control_access.h"

#include <arpa/inet.h>

namespace oipcheck::mocks {
namespace {

std::string host_in(std::string_view authority) {
  if (authority.starts_with('[')) return to_lower(authority.substr(1, authority.find(']') - 1));
  return to_lower(authority.substr(0, authority.find(':')));
}

bool is_an_address(const std::string& host) {
  in6_addr address{};
  return inet_pton(AF_INET, host.c_str(), &address) == 1 || inet_pton(AF_INET6, host.c_str(), &address) == 1;
}

// A stranger can own neither an address of ours nor a name with no dot, such as a container's.
bool is_our_host(const ControlAccess& access, const std::string& host) {
  const auto is_it = [&](const std::string& name) { return to_lower(name) == host; };
  if (is_loopback(host) || std::ranges::any_of(access.host_names, is_it)) return true;
  return access.beyond_loopback && (is_an_address(host) || host.find('.') == std::string::npos);
}

}  // namespace

bool is_loopback(const std::string& host) {
  return host == "localhost" || host == "::1" || (host.starts_with("127.") && is_an_address(host));
}

Status check_is_no_web_page(const ControlAccess& access, const Headers& headers) {
  const std::string authority = to_lower(find_header(headers, "Host").value_or("localhost"));
  // Control is off only beyond loopback, where the mock goes by names that it has not been told.
  if (access.is_on && !is_our_host(access, host_in(authority)))
    return unavailable("the Host {} may be a web page's; if it is the mock's, pass it to --control-host",
                       cite(authority));
  const std::optional<std::string_view> origin = find_header(headers, "Origin");
  const bool is_foreign = origin && origin != "http://" + authority && origin != "https://" + authority;
  // A browser sends no Origin with a plain GET.
  const std::string_view site = find_header(headers, "Sec-Fetch-Site").value_or("none");
  if (is_foreign || (site != "none" && site != "same-origin"))
    return unavailable("a web page may not use this route");
  return {};
}

}  // namespace oipcheck::mocks
