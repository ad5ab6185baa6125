#include "transport/endpoint/endpoint.h"

#include "transport/endpoint/interruption.h"

namespace oipcheck::transport {

bool SendOptions::is_cancelled() const {
  return cancellation.stop_requested() || (interrupted() && !survives_interruption) ||
         (is_abandoned && is_abandoned());
}

Reply timed_out(const SendOptions& options, bool began) {
  const double seconds = std::chrono::duration<double>(options.timeout).count();
  std::string message = fmt::format("no complete reply within {:g} s", seconds);
  if (began) message += ", though one began";
  return {Outcome::kTimeout, std::move(message)};
}

Reply cancelled() { return {Outcome::kCancelled, "the request was cancelled"}; }

PendingReply start(Endpoint& endpoint, const Request& request, SendOptions options,
                   std::function<void()> on_end) {
  std::stop_source cancellation;
  options.cancellation = cancellation.get_token();
  auto send = [&endpoint, &request, options = std::move(options), on_end = std::move(on_end)] {
    // The task holds back an exception until the end has been told.
    std::packaged_task<Reply()> task([&] { return endpoint.send(request, options); });
    task();
    on_end();
    return task.get_future().get();
  };
  return {std::move(cancellation), std::async(std::launch::async, std::move(send))};
}

Reply ask(Endpoint& endpoint, const Route& route, const SendOptions& options) {
  return endpoint.send(request_for(route, transport_of(options.wire)), options);
}

}  // namespace oipcheck::transport
