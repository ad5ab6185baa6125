#include "transport/clients/url.h"

#include <curl/curl.h>

#include <memory>

#include "backends/tensor/text.h"

namespace oipcheck::transport {
namespace {

class Url {
 public:
  // A relative one is resolved against the one before.
  bool set(const std::string& text) {
    return curl_url_set(handle_.get(), CURLUPART_URL, text.c_str(), 0) == CURLUE_OK;
  }

  std::string get(CURLUPart part, unsigned flags = 0) const {
    char* text = nullptr;
    if (curl_url_get(handle_.get(), part, &text, flags) != CURLUE_OK) return "";
    const std::unique_ptr<char, void (*)(void*)> owned(text, curl_free);
    return text;
  }

  std::string origin() const {
    return to_lower(fmt::format("{}://{}:{}", get(CURLUPART_SCHEME), get(CURLUPART_HOST),
                                get(CURLUPART_PORT, CURLU_DEFAULT_PORT)));
  }

  std::string without_login() const {
    const std::string port = get(CURLUPART_PORT);
    const std::string query = get(CURLUPART_QUERY);
    return fmt::format("{}://{}{}{}{}{}{}", get(CURLUPART_SCHEME), get(CURLUPART_HOST),
                       port.empty() ? "" : ":", port, get(CURLUPART_PATH), query.empty() ? "" : "?", query);
  }

 private:
  std::unique_ptr<CURLU, void (*)(CURLU*)> handle_{curl_url(), curl_url_cleanup};
};

}  // namespace

Result<BaseUrl> parse_base_url(const std::string& text) {
  Url url;
  const bool parsed = url.set(text.find("://") == std::string::npos ? "http://" + text : text);
  const std::string scheme = url.get(CURLUPART_SCHEME);
  if (!parsed || (scheme != "http" && scheme != "https") || text.find_first_of("?#") != std::string::npos) {
    // A login or a query may hold a secret.
    const bool quotable = text.find_first_of("@?") == std::string::npos;
    return invalid_argument("{} is not a URL like http://127.0.0.1:8000",
                            quotable ? cite(text) : "the REST address");
  }
  BaseUrl base{url.without_login()};
  base.url.resize(base.url.find_last_not_of('/') + 1);
  Login login{url.get(CURLUPART_USER, CURLU_URLDECODE), url.get(CURLUPART_PASSWORD, CURLU_URLDECODE)};
  if (!login.user.empty() || !login.password.empty()) base.login = std::move(login);
  return base;
}

std::optional<std::string> resolve_on_same_origin(const std::string& from, const std::string& location) {
  Url url;
  if (!url.set(from)) return std::nullopt;
  const std::string origin = url.origin();
  return url.set(location) && url.origin() == origin ? std::optional(url.without_login()) : std::nullopt;
}

}  // namespace oipcheck::transport
