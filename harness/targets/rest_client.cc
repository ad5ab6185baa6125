#include <list>
#include <mutex>

#include "backends/codecs/rest_codec.h"
#include "backends/codecs/rest_metadata.h"
#include "harness/targets/http_connection.h"

namespace oipcheck {
namespace {

Result<InferResponse> decode(const Reply& reply) {
  OIP_ASSIGN(const RestParts parts,
             split_rest_body(reply.body, find_header(reply.headers, kJsonLengthHeader)));
  return decode_rest_response(parts);
}

Reply interpret(Reply reply) {
  if (!reply.answered()) return reply;
  if (reply.status == 200) {
    reply.response = decode(reply);
    return reply;
  }
  // These three report that no answer came in time or at all, so they are not the server refusing.
  const bool gave_up = reply.status == 408 || reply.status == 502 || reply.status == 504;
  const bool error = reply.status >= 400 && reply.status <= 599;
  reply.outcome = error && !gave_up ? Outcome::kRefusal : Outcome::kOtherStatus;
  if (error) reply.code = code_of_http_status(reply.status);
  reply.message = decode_rest_error(reply.body);
  return reply;
}

class RestClient final : public Client {
 public:
  explicit RestClient(std::string base_url) : base_url_(std::move(base_url)) {}

  Reply send(const Request& request, const SendOptions& options) override {
    const auto* raw = std::get_if<RawRest>(&request);
    return interpret(raw != nullptr ? send_raw(*raw, options)
                                    : send_infer(std::get<InferRequest>(request), options));
  }

 private:
  Reply send_raw(const RawRest& request, const SendOptions& options) {
    std::string path = request.path;
    for (std::size_t at = 0; (at = path.find(kModelPlaceholder)) != std::string::npos;) {
      path.replace(at, kModelPlaceholder.size(), escape_path_segment(request.model));
    }
    return exchange({request.method, base_url_ + path, request.headers, request.body}, options);
  }

  Reply send_infer(const InferRequest& request, const SendOptions& options) {
    const RestBody body = encoded_or_throw(
        encode_rest_request(request, {options.wire == Wire::kRestBinary, options.json_layout}));
    Headers headers{{"Content-Type", std::string(body.content_type())}};
    if (body.json_length) headers.emplace_back(kJsonLengthHeader, std::to_string(*body.json_length));
    const std::string version =
        request.version.empty() ? "" : "/versions/" + escape_path_segment(request.version);
    const std::string url =
        fmt::format("{}/v2/models/{}{}/infer", base_url_, escape_path_segment(request.model), version);
    return exchange({"POST", url, headers, body.bytes, true}, options);
  }

  Reply exchange(const HttpRequest& request, const SendOptions& options) {
    std::list<HttpConnection> borrowed;
    std::unique_lock lock(mutex_);
    if (idle_.empty()) idle_.emplace_front();
    borrowed.splice(borrowed.begin(), idle_, idle_.begin());
    lock.unlock();
    Reply reply = borrowed.front().exchange(request, options);
    lock.lock();
    idle_.splice(idle_.begin(), borrowed);
    return reply;
  }

  std::string base_url_;
  std::mutex mutex_;
  std::list<HttpConnection> idle_;
};

}  // namespace

Result<std::unique_ptr<Client>> make_rest_client(const std::string& url) {
  OIP_ASSIGN(std::string base_url, normalize_base_url(url));
  return std::unique_ptr<Client>(std::make_unique<RestClient>(std::move(base_url)));
}

}  // namespace oipcheck
