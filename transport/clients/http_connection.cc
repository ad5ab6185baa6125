#include "transport/clients/http_connection.h"

#include <curl/curl.h>

#include <array>

#include "backends/tensor/text.h"
#include "transport/endpoint/interruption.h"

namespace oipcheck::transport {
namespace {

constexpr std::size_t kMaxHeaderBytes = std::size_t{1} << 20;

struct Received {
  std::size_t max_body_bytes;
  Reply reply;
  std::size_t header_bytes = 0;
  bool too_large = false;
  std::function<void()> on_first_bytes;
  decltype(SendOptions::on_piece) on_piece;
  bool is_a_success = false;
};

std::size_t on_header(char* data, std::size_t /*one*/, std::size_t size, Received* received) {
  received->header_bytes += size;
  received->too_large = received->header_bytes > kMaxHeaderBytes;
  const std::string_view line(data, size);
  if (line.starts_with("HTTP/")) {
    received->is_a_success = line.substr(line.find(' ') + 1).starts_with("200");
    received->reply.headers.clear();  // Those of an interim reply.
  } else if (const std::size_t colon = line.find(':'); colon != std::string_view::npos) {
    received->reply.headers.emplace_back(line.substr(0, colon), trim(line.substr(colon + 1)));
  }
  return received->too_large ? 0 : size;
}

std::size_t on_body(char* data, std::size_t /*one*/, std::size_t size, Received* received) {
  received->too_large = size > received->max_body_bytes - received->reply.body.size();
  if (received->too_large) return 0;
  if (received->on_first_bytes) std::exchange(received->on_first_bytes, {})();
  // Growing by doubling would hold a large body twice.
  if (const auto length = received->reply.body.empty()
                              ? find_header(received->reply.headers, "Content-Length")
                              : std::nullopt)
    received->reply.body.reserve(
        std::min(parse_number<std::size_t>(*length).value_or(0), received->max_body_bytes));
  received->reply.body.append(data, size);
  if (received->on_piece && received->is_a_success) received->on_piece(received->reply.headers, {data, size});
  return size;
}

struct Upload {
  std::span<const std::string_view> pieces;
  bool chunked = false;
  std::size_t offset = 0;
};

std::size_t on_upload(char* data, std::size_t /*one*/, std::size_t room, Upload* upload) {
  if (upload->chunked) room = std::min(room, kChunkBytes);
  std::size_t passed = upload->offset;
  std::size_t filled = 0;
  for (const std::string_view piece : upload->pieces) {
    const std::size_t start = std::min(passed, piece.size());
    passed -= start;
    filled += piece.copy(data + filled, room - filled, start);
  }
  upload->offset += filled;
  return filled;
}

// libcurl starts over if a kept connection turns out to be closed.
int on_seek(Upload* upload, curl_off_t offset, int /*from_the_start*/) {
  upload->offset = static_cast<std::size_t>(offset);
  return CURL_SEEKFUNC_OK;
}

int on_attempt(int* attempts_left, char* /*their_ip*/, char* /*our_ip*/, int /*their_port*/,
               int /*our_port*/) {
  return (*attempts_left)-- > 0 ? CURL_PREREQFUNC_OK : CURL_PREREQFUNC_ABORT;
}

class HeaderList {
 public:
  HeaderList(Headers headers, const Headers& defaults) {
    const std::size_t own_count = headers.size();
    for (const auto& header : defaults) {
      if (!find_header({headers.begin(), headers.begin() + own_count}, header.first))
        headers.push_back(header);
    }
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

Reply failure(CURLcode code, std::string_view detail, bool began, const SendOptions& options) {
  switch (code) {
    case CURLE_OPERATION_TIMEDOUT:
      return timed_out(options, began);
    case CURLE_SSL_CERTPROBLEM:
    case CURLE_SSL_CACERT_BADFILE:
    case CURLE_BAD_FUNCTION_ARGUMENT:
    case CURLE_COULDNT_RESOLVE_HOST:
    case CURLE_COULDNT_CONNECT:
    case CURLE_SSL_CONNECT_ERROR:
    case CURLE_PEER_FAILED_VERIFICATION:
      return {Outcome::kUnreachable, fmt::format("cannot connect: {}", detail)};
    case CURLE_ABORTED_BY_CALLBACK:
      if (options.is_cancelled()) return cancelled();
      return {Outcome::kDropped, "the connection was dropped with no reply"};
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

CURLM* new_transfers() {
  CURLM* const transfers = curl_multi_init();
  if (transfers == nullptr) throw std::bad_alloc();
  return transfers;
}

void check(CURLMcode code) {
  if (code != CURLM_OK) throw std::runtime_error(curl_multi_strerror(code));
}

// Runs the transfer to its end. A cancellation ends it at once, and closes the connection.
CURLcode perform(CURLM* transfers, CURL* handle, const SendOptions& options) {
  check(curl_multi_add_handle(transfers, handle));
  const std::stop_callback wake(options.cancellation, [transfers] { curl_multi_wakeup(transfers); });
  int running = 1;
  while (!options.is_cancelled()) {
    check(curl_multi_perform(transfers, &running));
    if (running == 0) break;
    check(curl_multi_poll(transfers, nullptr, 0, static_cast<int>(kInterruptionPoll.count()), nullptr));
  }
  int unread = 0;
  const CURLMsg* const ended = curl_multi_info_read(transfers, &unread);
  const CURLcode code = ended == nullptr ? CURLE_ABORTED_BY_CALLBACK : ended->data.result;
  check(curl_multi_remove_handle(transfers, handle));
  return code;
}

}  // namespace

HttpConnection::HttpConnection(ConnectionOptions options, std::optional<Login> login)
    : options_(std::move(options)),
      login_(std::move(login)),
      handle_(new_handle(), curl_easy_cleanup),
      transfers_(new_transfers(), [](void* transfers) { curl_multi_cleanup(transfers); }) {}

void HttpConnection::set_credentials() {
  const auto set = [this](CURLoption option, auto value) {
    check(curl_easy_setopt(handle_.get(), option, value));
  };
  if (!options_.ca_certificates.empty()) {
    set(CURLOPT_CAINFO, options_.ca_certificates.c_str());
    set(CURLOPT_CAPATH, static_cast<const char*>(nullptr));  // The system's no longer count, as on gRPC.
  } else if (const char* const bundle = system_certificates()) {
    set(CURLOPT_CAINFO, bundle);
  }
  if (!options_.certificate.empty()) set(CURLOPT_SSLCERT, options_.certificate.c_str());
  if (!options_.key.empty()) set(CURLOPT_SSLKEY, options_.key.c_str());
  if (options_.insecure) {
    set(CURLOPT_SSL_VERIFYPEER, 0L);
    set(CURLOPT_SSL_VERIFYHOST, 0L);
  }
  if (login_) {
    set(CURLOPT_USERNAME, login_->user.c_str());
    set(CURLOPT_PASSWORD, login_->password.c_str());
  }
}

// libcurl sends a request again if a kept connection ends with no reply. That is right for a server that
// closes after each reply, after an error or when idle. Otherwise it would hide a lost request.
bool HttpConnection::may_have_been_closed() const {
  return successes_in_a_row_ < 2 ||
         std::chrono::steady_clock::now() - last_used_ > std::chrono::milliseconds(500);
}

Reply HttpConnection::exchange(const HttpRequest& request, const SendOptions& options) {
  Received received{.max_body_bytes = options_.max_reply_bytes, .on_piece = options.on_piece};
  std::array<char, CURL_ERROR_SIZE> detail{};
  const HeaderList headers(request.headers, options_.headers);
  CURL* const handle = handle_.get();
  const auto set = [handle](CURLoption option, auto value) {
    check(curl_easy_setopt(handle, option, value));
  };
  set_credentials();
  set(CURLOPT_URL, request.url.c_str());
  set(CURLOPT_PATH_AS_IS, 1L);
  set(CURLOPT_PROXY, "");
  set(CURLOPT_NOSIGNAL, 1L);
  set(CURLOPT_HTTP_VERSION, long{CURL_HTTP_VERSION_1_1});
  set(CURLOPT_TIMEOUT_MS, static_cast<long>(options.timeout.count()));
  set(CURLOPT_ERRORBUFFER, detail.data());
  const int attempts = may_have_been_closed() ? 2 : 1;
  int attempts_left = attempts;
  set(CURLOPT_PREREQFUNCTION, on_attempt);
  set(CURLOPT_PREREQDATA, &attempts_left);
  set(CURLOPT_HTTPHEADER, headers.get());
  set(CURLOPT_HEADERFUNCTION, on_header);
  set(CURLOPT_HEADERDATA, &received);
  set(CURLOPT_WRITEFUNCTION, on_body);
  set(CURLOPT_WRITEDATA, &received);
  // Asks for no compression, yet undoes any that comes.
  if (request.decompress) set(CURLOPT_ACCEPT_ENCODING, "identity");
  Upload upload{request.body, find_header(request.headers, "Transfer-Encoding") == "chunked"};
  std::size_t size = 0;
  for (const std::string_view piece : request.body) size += piece.size();
  if (size > 0 || request.method == "POST") {
    set(CURLOPT_POST, 1L);
    set(CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(size));
    set(CURLOPT_READFUNCTION, on_upload);
    set(CURLOPT_READDATA, &upload);
    set(CURLOPT_SEEKFUNCTION, on_seek);
    set(CURLOPT_SEEKDATA, &upload);
    // In this way a small body shares a packet with the headers.
    if (request.body.size() == 1 && !upload.chunked)
      set(CURLOPT_POSTFIELDS, size == 0 ? "" : std::to_address(request.body[0].begin()));
  }
  if (request.release_body) {
    received.on_first_bytes = [&] {
      long status = 0;
      curl_off_t uploaded = 0;
      curl_easy_getinfo(handle, CURLINFO_RESPONSE_CODE, &status);
      curl_easy_getinfo(handle, CURLINFO_SIZE_UPLOAD_T, &uploaded);
      if (status == 200 && std::cmp_equal(uploaded, size)) request.release_body();
    };
  }
  const bool closes = find_header(request.headers, "Connection") == "close";
  if (closes) set(CURLOPT_FORBID_REUSE, 1L);
  if (request.method == "HEAD") set(CURLOPT_NOBODY, 1L);
  set(CURLOPT_CUSTOMREQUEST, std::string(request.method).c_str());

  const CURLcode code = perform(transfers_.get(), handle, options);
  long status = 0;
  check(curl_easy_getinfo(handle, CURLINFO_RESPONSE_CODE, &status));
  long new_sockets = 0;
  check(curl_easy_getinfo(handle, CURLINFO_NUM_CONNECTS, &new_sockets));
  successes_in_a_row_ = code != CURLE_OK || status != 200 ? 0 : new_sockets > 0 ? 1 : successes_in_a_row_ + 1;
  last_used_ = std::chrono::steady_clock::now();
  if (closes) successes_in_a_row_ = 0;
  curl_easy_reset(handle);  // Forgets the pointers above, and keeps the connection.
  Reply reply = std::move(received.reply);
  if (received.header_bytes > kMaxHeaderBytes) {
    reply = {Outcome::kTooLarge,
             fmt::format("the reply has more than {} MiB of headers", kMaxHeaderBytes >> 20)};
  } else if (received.too_large) {
    reply = too_large(options_.max_reply_bytes);
  } else if (code == CURLE_COULDNT_CONNECT && attempts_left < attempts) {
    reply = {Outcome::kDropped, "the connection was dropped with no reply, and no other can be made"};
  } else if (code != CURLE_OK) {
    Reply begun = std::exchange(
        reply,
        failure(code, detail[0] != '\0' ? detail.data() : curl_easy_strerror(code), status != 0, options));
    // What a stream has sent before it broke off is still worth showing.
    if (options.on_piece) {
      reply.headers = std::move(begun.headers);
      reply.body = std::move(begun.body);
    }
  }
  reply.status = static_cast<int>(status);
  return reply;
}

}  // namespace oipcheck::transport
