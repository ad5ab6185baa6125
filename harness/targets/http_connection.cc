#include "harness/targets/http_connection.h"

#include <curl/curl.h>

#include <array>

#include "backends/tensor/text.h"

namespace oipcheck {
namespace {

constexpr std::size_t kMaxHeaderBytes = std::size_t{1} << 20;

struct Received {
  Reply reply;
  std::size_t header_bytes = 0;
  bool too_large = false;
};

std::string_view trim(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(kSpace), text.size()));
  return text.substr(0, text.find_last_not_of(kSpace) + 1);
}

std::size_t on_header(char* data, std::size_t /*one*/, std::size_t size, Received* received) {
  received->header_bytes += size;
  received->too_large = received->header_bytes > kMaxHeaderBytes;
  const std::string_view line(data, size);
  if (line.starts_with("HTTP/")) {
    received->reply.headers.clear();  // Those of an interim reply.
  } else if (const std::size_t colon = line.find(':'); colon != std::string_view::npos) {
    received->reply.headers.emplace_back(line.substr(0, colon), trim(line.substr(colon + 1)));
  }
  return received->too_large ? 0 : size;
}

std::size_t on_body(char* data, std::size_t /*one*/, std::size_t size, Received* received) {
  received->too_large = size > kMaxMessageBytes - received->reply.body.size();
  if (received->too_large) return 0;
  received->reply.body.append(data, size);
  return size;
}

class HeaderList {
 public:
  explicit HeaderList(const Headers& headers) {
    // "Name;" is libcurl's way to send an empty value, and "Name:" removes one of its own headers.
    for (const auto& [name, value] : headers)
      add(value.empty() ? name + ";" : fmt::format("{}: {}", name, value));
    for (const std::string name : {"Accept", "Content-Type", "Expect"}) {
      if (!find_header(headers, name)) add(name + ":");
    }
  }
  HeaderList(const HeaderList&) = delete;
  HeaderList& operator=(const HeaderList&) = delete;
  ~HeaderList() { curl_slist_free_all(list_); }

  curl_slist* get() const { return list_; }

 private:
  void add(const std::string& line) {
    curl_slist* const longer = curl_slist_append(list_, line.c_str());
    if (longer == nullptr) throw std::bad_alloc();
    list_ = longer;
  }

  curl_slist* list_ = nullptr;
};

void check(CURLcode code) {
  if (code != CURLE_OK) throw std::runtime_error(fmt::format("libcurl: {}", curl_easy_strerror(code)));
}

Reply failure(CURLcode code, std::string_view detail, const SendOptions& options) {
  switch (code) {
    case CURLE_OPERATION_TIMEDOUT:
      return timed_out(options);
    case CURLE_COULDNT_RESOLVE_HOST:
    case CURLE_COULDNT_CONNECT:
    case CURLE_SSL_CONNECT_ERROR:
    case CURLE_PEER_FAILED_VERIFICATION:
      return {Outcome::kUnreachable, fmt::format("cannot connect: {}", detail)};
    case CURLE_GOT_NOTHING:
    case CURLE_PARTIAL_FILE:
    case CURLE_RECV_ERROR:
    case CURLE_SEND_ERROR:
      return {Outcome::kDropped, fmt::format("the connection was dropped: {}", detail)};
    default:
      return {Outcome::kGarbled, fmt::format("the reply is not valid HTTP: {}", detail)};
  }
}

CURL* new_handle() {
  static const CURLcode kStarted = curl_global_init(CURL_GLOBAL_DEFAULT);
  check(kStarted);
  CURL* const handle = curl_easy_init();
  if (handle == nullptr) throw std::bad_alloc();
  return handle;
}

}  // namespace

HttpConnection::HttpConnection() : handle_(new_handle(), curl_easy_cleanup) {}

Reply HttpConnection::exchange(const HttpRequest& request, const SendOptions& options) {
  Received received;
  std::array<char, CURL_ERROR_SIZE> detail{};
  const HeaderList headers(request.headers);
  CURL* const handle = handle_.get();
  const auto set = [handle](CURLoption option, auto value) {
    check(curl_easy_setopt(handle, option, value));
  };
  set(CURLOPT_URL, request.url.c_str());
  set(CURLOPT_PATH_AS_IS, 1L);
  set(CURLOPT_PROXY, "");
  set(CURLOPT_NOSIGNAL, 1L);
  set(CURLOPT_HTTP_VERSION, long{CURL_HTTP_VERSION_1_1});
  set(CURLOPT_TIMEOUT_MS, static_cast<long>(options.timeout.count()));
  set(CURLOPT_ERRORBUFFER, detail.data());
  set(CURLOPT_HTTPHEADER, headers.get());
  set(CURLOPT_HEADERFUNCTION, on_header);
  set(CURLOPT_HEADERDATA, &received);
  set(CURLOPT_WRITEFUNCTION, on_body);
  set(CURLOPT_WRITEDATA, &received);
  // Asks for no compression, yet undoes any that comes.
  if (request.decompress) set(CURLOPT_ACCEPT_ENCODING, "identity");
  if (!request.body.empty() || request.method == "POST") {
    set(CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(request.body.size()));
    set(CURLOPT_POSTFIELDS, request.body.empty() ? "" : std::to_address(request.body.begin()));
  }
  if (request.method == "HEAD") set(CURLOPT_NOBODY, 1L);
  set(CURLOPT_CUSTOMREQUEST, std::string(request.method).c_str());

  const CURLcode code = curl_easy_perform(handle);
  long status = 0;
  check(curl_easy_getinfo(handle, CURLINFO_RESPONSE_CODE, &status));
  curl_easy_reset(handle);  // Forgets the pointers above, and keeps the connection.
  if (received.too_large) {
    return {Outcome::kGarbled, fmt::format("the reply is past the limit of {} MiB, or {} MiB of headers",
                                           kMaxMessageBytes >> 20, kMaxHeaderBytes >> 20)};
  }
  if (code != CURLE_OK)
    return failure(code, detail[0] != '\0' ? detail.data() : curl_easy_strerror(code), options);
  received.reply.status = static_cast<int>(status);
  return std::move(received.reply);
}

Result<std::string> normalize_base_url(const std::string& url) {
  std::string full = url.find("://") == std::string::npos ? "http://" + url : url;
  const std::unique_ptr<CURLU, void (*)(CURLU*)> parsed(curl_url(), curl_url_cleanup);
  const std::string lower = to_lower(full);
  if ((!lower.starts_with("http://") && !lower.starts_with("https://")) ||
      full.find_first_of("?#") != std::string::npos ||
      curl_url_set(parsed.get(), CURLUPART_URL, full.c_str(), 0) != CURLUE_OK) {
    return invalid_argument("{} is not a URL like http://127.0.0.1:8000", cite(url));
  }
  full.resize(full.find_last_not_of('/') + 1);
  return full;
}

std::string escape_path_segment(std::string_view text) {
  if (text.empty()) return "";
  const std::unique_ptr<char, void (*)(void*)> escaped(
      curl_easy_escape(nullptr, text.data(), static_cast<int>(text.size())), curl_free);
  if (!escaped) throw std::bad_alloc();
  return escaped.get();
}

}  // namespace oipcheck
