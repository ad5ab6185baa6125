#pragma once

// The client libraries block, so a client runs each raw call on a thread of its own. This class owns those
// threads. It is thread-safe, and its destructor waits for them, so it must be the client's last member.

#include <future>
#include <list>
#include <mutex>

#include "transport/endpoint/raw_call.h"
#include "transport/endpoint/reply.h"

namespace oipcheck::transport {

// Returns what `exchange` gets. If no reply came from the server, that is the error which a gateway would
// give.
RawAnswer gateway_answer(const std::function<Reply()>& exchange, Transport transport);

class CallThreads {
 public:
  explicit CallThreads(Transport transport) : transport_(transport) {}

  // Gives `on_answer` the gateway_answer(). Throws if no thread can start.
  void start(std::function<Reply()> exchange, OnAnswer on_answer);

 private:
  const Transport transport_;
  std::mutex mutex_;
  std::list<std::future<void>> running_;
};

}  // namespace oipcheck::transport
