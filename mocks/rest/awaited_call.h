#pragma once

// This is how a connection's thread calls an endpoint and waits for its answers. While it waits, the thread
// does the work that the endpoint offloads, and watches for the client to leave. Use it from that thread.

#include "transport/endpoint/endpoint.h"

namespace oipcheck::mocks {

class AwaitedCall {
 public:
  AwaitedCall(transport::Endpoint& endpoint, transport::RawCall call, std::function<bool()> client_has_left);
  AwaitedCall(const AwaitedCall&) = delete;
  AwaitedCall& operator=(const AwaitedCall&) = delete;
  // Cancels whatever is still under way.
  ~AwaitedCall() { cancellation_.request_stop(); }

  // Returns nothing if the client leaves first.
  std::optional<transport::RawAnswer> next();

  // With hundreds of streams, waking a thread for each event costs more than all else. So while next() waits,
  // the thread that has made a piece may pass it to this function, which must not block. If that returns
  // false, next() gets the piece, or what the function has left of it.
  using Shortcut = std::function<bool(transport::RawAnswer& piece)>;
  void use_shortcut(Shortcut shortcut);

 private:
  class TaskInbox;

  const std::shared_ptr<TaskInbox> inbox_;
  const std::function<bool()> client_has_left_;
  std::stop_source cancellation_;
  std::optional<transport::RawAnswer> answer_;
};

}  // namespace oipcheck::mocks
