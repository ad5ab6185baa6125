#include "transport/wrappers/retries.h"

#include <curl/curl.h>

#include <algorithm>
#include <ctime>

#include "transport/endpoint/interruption.h"

namespace oipcheck::transport {
namespace {

using std::chrono::milliseconds;

constexpr milliseconds kFirstPause(20);
constexpr int kMaxDoublings = 5;
constexpr int kBriefRetries = 6;
constexpr int kLeastLongRetries = 3;
constexpr int kMaxRetriedInVain = 2;
constexpr milliseconds kLongPatience = std::chrono::seconds(5);

// HTTP's header holds seconds or a date. gRPC has a trailer of its own.
std::optional<milliseconds> retry_after(const Reply& reply) {
  if (const auto pushback = find_header(reply.headers, "grpc-retry-pushback-ms")) {
    if (const auto time = parse_number<std::uint32_t>(*pushback)) return milliseconds(*time);
  }
  const auto value = find_header(reply.headers, "Retry-After");
  if (!value) return std::nullopt;
  if (const auto seconds = parse_number<std::uint32_t>(*value)) return std::chrono::seconds(*seconds);
  const std::time_t date = curl_getdate(std::string(*value).c_str(), nullptr);
  if (date < 0) return std::nullopt;
  return std::chrono::seconds(std::clamp<std::time_t>(date - std::time(nullptr), 0, UINT32_MAX));
}

}  // namespace

std::optional<milliseconds> Retries::pause_after(const Reply& reply) {
  if (patience_ == Patience::kNone || (!reply.busy() && !reply.too_large_to_take())) return std::nullopt;
  const std::optional<milliseconds> told = retry_after(reply);
  // A request does not get smaller by waiting, unless the server says that the limit is a passing one.
  if (!told && (patience_ == Patience::kIfTold || !reply.busy())) return std::nullopt;
  const milliseconds pause =
      std::max(told.value_or(milliseconds(0)), kFirstPause * (1 << std::min(retries_, kMaxDoublings)));
  if (has_had_enough() || paused_ + pause > limit_) return std::nullopt;
  paused_ += pause;
  ++retries_;
  return pause;
}

bool Retries::has_had_enough() const {
  if (patience_ == Patience::kLong) return paused_ >= kLongPatience && retries_ >= kLeastLongRetries;
  return retries_ >= kBriefRetries;
}

bool Retries::tried_for_long() const { return patience_ == Patience::kLong && retries_ >= kLeastLongRetries; }

Reply Retrying::repeat(const SendOptions& options, const std::function<Reply()>& send_once,
                       const bool& begun) {
  const bool hopeless =
      busy_for_good_ || (options.patience == Patience::kIfTold && retried_in_vain_ >= kMaxRetriedInVain);
  Retries retries(hopeless ? Patience::kNone : options.patience, options.timeout);
  while (true) {
    Reply reply = send_once();
    if (reply.succeeded() && reply.asked.inference) {
      busy_for_good_ = false;
      retried_in_vain_ = 0;
    }
    if (begun) return reply;
    const std::optional<milliseconds> pause = retries.pause_after(reply);
    if (pause && pause_unless(*pause, [&] { return options.is_cancelled(); })) continue;
    if (reply.busy() && options.patience == Patience::kIfTold && retry_after(reply)) ++retried_in_vain_;
    if (reply.busy() && options.patience == Patience::kLong && (hopeless || retries.tried_for_long())) {
      reply.busy_for_good = true;
      busy_for_good_ = true;
    }
    return reply;
  }
}

Reply Retrying::send(const Request& request, const SendOptions& options) {
  return repeat(options, [&] { return EndpointWrapper::send(request, options); }, false);
}

Reply Retrying::stream(std::span<const InferRequest> requests, const SendOptions& options,
                       const OnMessage& on_message) {
  bool begun = false;
  const auto pass_on = [&](std::optional<std::size_t> request, Reply message) {
    begun = true;
    on_message(request, std::move(message));
  };
  return repeat(options, [&] { return EndpointWrapper::stream(requests, options, pass_on); }, begun);
}

}  // namespace oipcheck::transport
