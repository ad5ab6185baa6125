#include "transport/wrappers/giving_up.h"

#include <condition_variable>

namespace oipcheck::transport {

std::jthread stop_after(std::chrono::microseconds time, std::stop_source source) {
  const auto deadline = std::chrono::steady_clock::now() + time;
  return std::jthread([deadline, source = std::move(source)](const std::stop_token& is_destroyed) mutable {
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any().wait_until(lock, is_destroyed, deadline, [] { return false; });
    if (!is_destroyed.stop_requested()) source.request_stop();
  });
}

Reply GivingUp::send(const Request& request, const SendOptions& options) {
  return run(options, [&](const SendOptions& own) { return EndpointWrapper::send(request, own); });
}

Reply GivingUp::stream(std::span<const InferRequest> requests, const SendOptions& options,
                       const OnMessage& on_message) {
  return run(options,
             [&](const SendOptions& own) { return EndpointWrapper::stream(requests, own, on_message); });
}

Reply GivingUp::run(SendOptions options, const std::function<Reply(const SendOptions&)>& exchange) {
  const std::stop_callback pass_on(options.cancellation, [this] { source_.request_stop(); });
  options.cancellation = source_.get_token();
  options.patience = Patience::kNone;
  const std::jthread timer = time_ ? stop_after(*time_, source_) : std::jthread();
  Reply reply = exchange(options);
  if (!source_.stop_requested()) return reply;
  Reply given_up = cancelled();
  given_up.asked = std::move(reply.asked);
  given_up.sent = std::move(reply.sent);
  return given_up;
}

}  // namespace oipcheck::transport
