#include "transport/clients/call_threads.h"

#include "backends/codecs/grpc_status.h"

namespace oipcheck::transport {
namespace {

Reply reply_from(const std::function<Reply()>& exchange) {
  try {
    return exchange();
  } catch (const std::exception& error) {
    return {Outcome::kUnreachable, error.what()};
  }
}

RawAnswer answer_for(Reply reply, Transport transport) {
  constexpr int kBadGateway = 502;
  const bool on_rest = transport == Transport::kRest;
  if (!reply.answered()) {
    if (on_rest) return http_error(kBadGateway, reply.message);
    return {grpc_status_of(Code::kUnavailable), std::move(reply.message)};
  }
  if (!on_rest && reply.status != 0) reply.body = std::move(reply.message);
  return {reply.status, std::move(reply.body), std::move(reply.headers)};
}

bool has_ended(const std::future<void>& thread) {
  return thread.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
}

}  // namespace

RawAnswer gateway_answer(const std::function<Reply()>& exchange, Transport transport) {
  return answer_for(reply_from(exchange), transport);
}

void CallThreads::start(std::function<Reply()> exchange, OnAnswer on_answer) {
  auto work = [this, exchange = std::move(exchange), on_answer = std::move(on_answer)]() mutable {
    // The future keeps this lambda, so the callbacks are taken out of it. They may keep a server's call open.
    const OnAnswer answer = std::exchange(on_answer, {});
    RawAnswer result = gateway_answer(std::exchange(exchange, {}), transport_);
    answer(std::move(result));
  };
  const std::scoped_lock lock(mutex_);
  running_.remove_if(has_ended);
  running_.push_back(std::async(std::launch::async, std::move(work)));
}

}  // namespace oipcheck::transport
