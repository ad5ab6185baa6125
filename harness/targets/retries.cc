#include "harness/targets/retries.h"

#include <curl/curl.h>

#include <algorithm>
#include <ctime>

namespace oipcheck {
namespace {

using std::chrono::milliseconds;

constexpr milliseconds kFirstPause(20);
constexpr int kMaxDoublings = 5;
constexpr int kBriefRetries = 6;
constexpr int kLeastLongRetries = 3;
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

}  // namespace oipcheck
