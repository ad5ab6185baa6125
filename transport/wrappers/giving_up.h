// This wrapper gives a request up before its reply has come, as an impatient client does.
#pragma once

#include <thread>

#include "transport/endpoint/endpoint.h"

namespace oipcheck::transport {

// Returns a thread that asks for a stop once the time has passed, unless the thread is destroyed before.
std::jthread stop_after(std::chrono::microseconds time, std::stop_source source);

// It serves one request. The reply is "cancelled" if the source has asked for a stop before it came.
class GivingUp final : public EndpointWrapper {
 public:
  // With a time, it asks for the stop itself, that long after it has begun to send.
  GivingUp(Endpoint& inner, std::stop_source source, std::optional<std::chrono::microseconds> time)
      : EndpointWrapper(inner), source_(std::move(source)), time_(time) {}

  Reply send(const Request& request, const SendOptions& options) override;
  Reply stream(std::span<const InferRequest> requests, const SendOptions& options,
               const OnMessage& on_message) override;

 private:
  Reply run(SendOptions options, const std::function<Reply(const SendOptions&)>& exchange);

  std::stop_source source_;
  const std::optional<std::chrono::microseconds> time_;
};

}  // namespace oipcheck::transport
