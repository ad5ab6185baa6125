#include "transport/endpoint/collect.h"

#include "backends/codecs/event_stream.h"
#include "backends/codecs/generate_codec.h"

namespace oipcheck::transport {
namespace {

// An event of a few bytes takes a thousand to keep.
constexpr std::size_t kMaxEvents = 200'000;

class Collector {
 public:
  Collector(std::size_t request_count, SendOptions options, std::optional<std::size_t> limit)
      : whole_{.by_request = std::vector<std::vector<Reply>>(request_count)},
        options_(std::move(options)),
        limit_(limit),
        pass_on_(options_.cancellation, [this] { leaving_.request_stop(); }) {
    options_.cancellation = leaving_.get_token();
  }

  SendOptions& options() { return options_; }

  void add(std::optional<std::size_t> request, Reply message) {
    if (whole_.was_left) return;
    message.arrival = std::chrono::ceil<std::chrono::microseconds>(std::chrono::steady_clock::now() - start_);
    if (!message.is_empty_response()) ++count_;
    (request ? whole_.by_request[*request] : whole_.strays).push_back(std::move(message));
    if (count_ == limit_) leave();
  }

  void leave() {
    whole_.was_left = true;
    leaving_.request_stop();
  }
  bool has_what_it_wanted() const { return count_ == limit_; }

  StreamReply finish(Reply end) {
    whole_.end = std::move(end);
    // Whatever came after the last message that was wanted is of no account.
    if (whole_.was_left) whole_.end = {.asked = {whole_.end.asked.transport}, .sent = whole_.end.sent};
    return std::move(whole_);
  }

 private:
  const std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  StreamReply whole_;
  SendOptions options_;
  const std::optional<std::size_t> limit_;
  std::size_t count_ = 0;
  std::stop_source leaving_;
  const std::stop_callback<std::function<void()>> pass_on_;
};

Reply reply_in_event(std::string data, const Headers& headers) {
  Reply event{.status = 200, .streamed = true};
  if (std::optional<std::string> error = generate_error_in(data)) {
    event.outcome = Outcome::kRefusal;
    event.message = *std::move(error);
  } else {
    event.response = decode_generate_response(data);
  }
  if (event.response.ok()) event.response->made_up = find_header(headers, kMadeUpHeader).has_value();
  event.body = std::move(data);
  return event;
}

}  // namespace

StreamReply collect_stream(Endpoint& endpoint, std::span<const InferRequest> requests,
                           const SendOptions& options, std::optional<std::size_t> limit) {
  Collector collector(requests.size(), options, limit);
  return collector.finish(
      endpoint.stream(requests, collector.options(), std::bind_front(&Collector::add, &collector)));
}

StreamReply collect_generated(Endpoint& endpoint, const GenerateRequest& request, const SendOptions& options,
                              std::optional<std::size_t> limit) {
  Collector collector(1, options, limit);
  std::size_t event_count = 0;
  EventParser parser;
  Headers head;
  if (sends_events(request.action)) {
    collector.options().on_piece = [&](const Headers& headers, std::string_view piece) {
      if (head.empty()) head = headers;
      for (std::string& data : parser.feed(piece)) {
        if (++event_count > kMaxEvents) return collector.leave();
        // An event with no outputs is no response, though it stays in the body for the rules.
        Reply event = reply_in_event(std::move(data), headers);
        if (!event.is_empty_response()) collector.add(0, std::move(event));
      }
    };
  }
  Reply reply = endpoint.send(request, collector.options());
  const RequestSummary asked = reply.asked;
  Sent sent = reply.sent;
  if (reply.answered() && (!reply.succeeded() || !sends_events(request.action)))
    collector.add(0, std::exchange(reply, {.asked = {Transport::kRest}, .sent = sent}));
  StreamReply whole = collector.finish(std::move(reply));
  if (!whole.was_left) {
    whole.framing = parser.check_framing();
  } else if (!collector.has_what_it_wanted()) {
    whole.end.outcome = Outcome::kTooLarge;
    whole.end.message = fmt::format("the stream has more than the limit of {} events", kMaxEvents);
  } else if (whole.by_request.front().front().streamed) {
    // The rules hold for the part that was read, as if the stream had ended there.
    whole.end = {.asked = asked, .sent = sent};
    whole.end.status = 200;
    whole.end.headers = std::move(head);
    for (const Reply& event : whole.by_request.front()) whole.end.body += frame_event(event.body);
  }
  // Each event keeps the request as its evidence, so a large one is left out.
  constexpr std::size_t kMaxEvidenceBytes = 4096;
  if (sent.body.size() > kMaxEvidenceBytes) sent.omitted_bytes += std::exchange(sent.body, {}).size();
  for (Reply& event : whole.by_request.front()) {
    if (!event.streamed) continue;
    event.asked = asked;
    event.sent = sent;
  }
  return whole;
}

}  // namespace oipcheck::transport
