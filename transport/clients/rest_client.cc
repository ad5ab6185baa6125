#include <list>
#include <mutex>

#include "backends/codecs/event_stream.h"
#include "backends/codecs/generate_codec.h"
#include "backends/codecs/rest_codec.h"
#include "backends/codecs/rest_metadata.h"
#include "transport/clients/call_threads.h"
#include "transport/clients/http_connection.h"

namespace oipcheck::transport {
namespace {

Reply interpret(Reply reply) {
  if (!reply.answered() || reply.status == 200) return reply;
  // These say that the request was not looked at, or that no answer came in time or at all.
  const bool gave_up =
      reply.status == 408 || reply.status == 429 || reply.status == 502 || reply.status == 504;
  const bool error = reply.status >= 400 && reply.status <= 599;
  reply.outcome = error && !gave_up ? Outcome::kRefusal : Outcome::kOtherStatus;
  if (error) reply.code = code_of_http_status(reply.status);
  reply.message = decode_rest_error(reply.body);
  return reply;
}

// The specification of `generate` has statuses of its own, and sends an error on the stream's route as an
// event.
Reply interpret_generated(Reply reply, Action action) {
  if (reply.succeeded() && action == Action::kGenerate) {
    if (std::optional<std::string> error = generate_error_in(reply.body)) {
      reply.outcome = Outcome::kOtherStatus;
      reply.message = *std::move(error);
    }
  }
  if (!reply.answered() || reply.status == 200) return reply;
  if (const std::vector<std::string> events = EventParser().feed(reply.body); !events.empty())
    reply.message = decode_rest_error(events.front());
  if (reply.status == 424) reply.code = Code::kInternal;
  if (reply.status == 429) {
    reply.outcome = Outcome::kRefusal;
    reply.code = Code::kUnavailable;
  }
  return reply;
}

// The method is kept. After a POST, 303 would ask for a GET, which no call of the protocol can become.
std::optional<std::string> redirect_of(const Reply& reply, const Sent& sent) {
  constexpr std::array kMoved{301, 302, 307, 308};
  const bool keeps_method =
      std::ranges::count(kMoved, reply.status) > 0 || (reply.status == 303 && sent.method == "GET");
  const auto location = find_header(reply.headers, "Location");
  if (!reply.answered() || !keeps_method || !location) return std::nullopt;
  return resolve_on_same_origin(sent.url, std::string(*location));
}

// These headers describe one connection, so they do not pass from one to the next (RFC 9110, section 7.6.1).
void drop_hop_headers(Headers& headers) {
  constexpr auto kNames =
      std::to_array<std::string_view>({"connection", "content-length", "expect", "host", "keep-alive",
                                       "proxy-connection", "te", "transfer-encoding", "upgrade"});
  std::erase_if(headers,
                [&](const auto& header) { return std::ranges::count(kNames, to_lower(header.first)) > 0; });
}

class RestClient final : public Client {
 public:
  RestClient(BaseUrl base, ConnectionOptions options)
      : Client(Transport::kRest), base_(std::move(base)), options_(std::move(options)) {}

  void start_call(RawCall call, OnAnswer on_answer) override {
    // Anything else could run on into the host name of the URL.
    if (!call.path.starts_with('/')) {
      on_answer(http_error(400, "the path does not start with a slash"));
      return;
    }
    drop_hop_headers(call.headers);
    // The body of a raw call has already been decompressed. That of the reply is passed on as it comes.
    std::erase_if(call.headers,
                  [](const auto& header) { return to_lower(header.first) == "content-encoding"; });
    if (const std::optional<Route> route = find_route(call.path); route && sends_events(route->action)) {
      relay_events(std::move(call), on_answer);
      return;
    }
    if (call.client_has_left) {
      on_answer(gateway_answer([&] { return relay(call); }, Transport::kRest));
      return;
    }
    threads_.start([this, call = std::move(call)] { return relay(call); }, std::move(on_answer));
  }

 private:
  // The caller's thread must be free to send each piece on, so the call gets another.
  void relay_events(RawCall call, const OnAnswer& on_answer) {
    call.client_has_left = nullptr;
    const auto has_begun = std::make_shared<bool>(false);
    const auto on_piece = [has_begun, on_answer](const Headers& headers, std::string_view piece) {
      RawAnswer answer{.status = 200, .body = std::string(piece), .has_more = true};
      if (!std::exchange(*has_begun, true)) answer.headers = headers;
      drop_hop_headers(answer.headers);
      on_answer(std::move(answer));
    };
    const auto on_end = [has_begun, on_answer](RawAnswer whole) {
      using Fault = Delivery::TransportFault;
      if (!*has_begun) return on_answer(std::move(whole));
      on_answer({.status = 200,
                 .delivery = {.transport_fault = whole.status == 200 ? Fault::kNone : Fault::kCutOff}});
    };
    threads_.start([this, call = std::move(call), on_piece] { return relay(call, on_piece); }, on_end);
  }

  Reply relay(const RawCall& call, decltype(SendOptions::on_piece) on_piece = {}) {
    Reply reply = send_once({call.method, base_.url + call.path, call.headers, {call.body}},
                            {.cancellation = call.cancellation,
                             .is_abandoned = call.client_has_left,
                             .on_piece = std::move(on_piece)});
    drop_hop_headers(reply.headers);
    return reply;
  }

  Reply exchange(const Request& request, const SendOptions& options) override {
    if (const auto* raw = std::get_if<RawRest>(&request)) {
      const bool decompress = !options.pins_raw_bytes || find_header(raw->headers, "Accept-Encoding");
      return send_and_follow(
          {raw->method, base_.url + raw->path_with_model(), raw->headers, {raw->body}, decompress}, options);
    }
    if (const auto* generate = std::get_if<GenerateRequest>(&request)) {
      const Headers headers{{"Content-Type", "application/json"}};
      return interpret_generated(
          send_and_follow({"POST", base_.url + path_of(generate->route()), headers, {generate->body}, true},
                          options),
          generate->action);
    }
    const auto& infer = std::get<InferRequest>(request);
    RestPieces body = encoded_or_throw(encode_rest_request_in_pieces(
        infer, {encoding_of(options.wire) == Encoding::kBytes, options.json_layout}));
    Headers headers{{"Content-Type", std::string(body.head.content_type())}};
    if (body.head.json_length)
      headers.emplace_back(kJsonLengthHeader, std::to_string(*body.head.json_length));
    body.binary.insert(body.binary.begin(), body.head.bytes);
    return send_and_follow({"POST", base_.url + path_of({Action::kInfer, infer.model, infer.version}),
                            headers, body.binary, true, [&] { std::string().swap(body.head.bytes); }},
                           options);
  }

  Reply send_and_follow(HttpRequest request, const SendOptions& options) {
    constexpr int kMaxRedirects = 3;
    Sent sent{std::string(request.method), request.url, request.headers};
    sent.keep_body(request.body);
    if (sent.omitted_bytes == 0) request.body = {sent.body};
    const auto deadline = std::chrono::steady_clock::now() + options.timeout;
    Reply reply = send_once(request, options);
    for (int hop = 0; options.follows_redirects && hop < kMaxRedirects; ++hop) {
      const std::optional<std::string> next = redirect_of(reply, sent);
      SendOptions rest = options;
      rest.timeout =
          std::chrono::ceil<std::chrono::milliseconds>(deadline - std::chrono::steady_clock::now());
      if (!next || rest.timeout.count() <= 0) break;
      request.url = sent.url = *next;
      reply = send_once(request, rest);
    }
    reply.sent = std::move(sent);
    return interpret(std::move(reply));
  }

  Reply send_once(const HttpRequest& request, const SendOptions& options) {
    std::list<HttpConnection> borrowed;
    std::unique_lock lock(mutex_);
    if (idle_.empty()) idle_.emplace_front(options_, base_.login);
    borrowed.splice(borrowed.begin(), idle_, idle_.begin());
    ++busy_count_;
    lock.unlock();
    Reply reply = borrowed.front().exchange(request, options);
    lock.lock();
    if (--busy_count_ == 0 || !options.closes_if_others_busy) idle_.splice(idle_.begin(), borrowed);
    return reply;
  }

  BaseUrl base_;
  ConnectionOptions options_;
  std::mutex mutex_;
  std::list<HttpConnection> idle_;
  int busy_count_ = 0;
  CallThreads threads_{Transport::kRest};
};

}  // namespace

Result<std::unique_ptr<Client>> make_rest_client(const std::string& url, const ConnectionOptions& options) {
  OIP_ASSIGN(BaseUrl base, parse_base_url(url));
  return std::unique_ptr<Client>(std::make_unique<RestClient>(std::move(base), options));
}

}  // namespace oipcheck::transport
