#pragma once

// Retrying wraps an endpoint, and sends a request again while the server is busy. Retries makes its
// decisions.

#include <atomic>
#include <chrono>

#include "transport/endpoint/endpoint.h"

namespace oipcheck::transport {

// Decides whether one request is sent again after the server has turned it away. It does no waiting itself.
class Retries {
 public:
  // The pauses never come to more than `limit`.
  Retries(Patience patience, std::chrono::milliseconds limit) : patience_(patience), limit_(limit) {}

  // Returns how long to pause before the next try, or nothing if this reply is the final one.
  std::optional<std::chrono::milliseconds> pause_after(const Reply& reply);

  // Whether a server that is still busy has been tried for long enough to call that lasting.
  bool tried_for_long() const;

 private:
  bool has_had_enough() const;

  Patience patience_;
  std::chrono::milliseconds limit_;
  std::chrono::milliseconds paused_{0};
  int retries_ = 0;
};

// Sends a request again while the server is busy, as the options' patience allows.
class Retrying final : public EndpointWrapper {
 public:
  using EndpointWrapper::EndpointWrapper;

  Reply send(const Request& request, const SendOptions& options) override;
  // A stream is sent again only if no message has come, since a request would otherwise run twice.
  Reply stream(std::span<const InferRequest> requests, const SendOptions& options,
               const OnMessage& on_message) override;

 private:
  Reply repeat(const SendOptions& options, const std::function<Reply()>& send_once, const bool& begun);

  // Until an inference succeeds again, no retry is worth its time.
  std::atomic<bool> busy_for_good_ = false;
  // This counts the requests in a row that waited only because they were told to, and were still refused.
  std::atomic<int> retried_in_vain_ = 0;
};

}  // namespace oipcheck::transport
