#pragma once

// An exchange does one gRPC call's reads and writes. Its pending operations and the endpoint's callbacks keep
// it alive. It is thread-safe.

#include <grpcpp/alarm.h>
#include <grpcpp/generic/async_generic_service.h>

#include <deque>
#include <mutex>

#include "transport/endpoint/endpoint.h"

namespace oipcheck::mocks {

// A continuation says what to do when an operation completes. Each tag on the completion queue is one, and
// the poller frees it.
using Continuation = std::function<void(bool succeeded)>;

class GrpcExchange : public std::enable_shared_from_this<GrpcExchange> {
 public:
  explicit GrpcExchange(grpc::ServerCompletionQueue& queue) : queue_(queue) {}

  void await_client(grpc::AsyncGenericService& service, Continuation then);
  void serve(transport::Endpoint& endpoint);
  void refuse(int status, std::string message) { send({status, std::move(message)}, true); }

  // Ends a delay, and lets no other begin.
  void hurry();

 private:
  using Clock = std::chrono::system_clock;

  struct Outgoing {
    transport::RawAnswer answer;
    bool last = false;
    Clock::time_point due;
  };

  // Runs the work. If that throws, this call fails and the others go on.
  void guard(const std::function<void()>& work);
  // `take` gets nothing once the client has no more to say.
  void read(std::function<void(std::optional<std::string>)> take);
  void read_stream(const std::shared_ptr<transport::RequestStream>& stream);
  void send(transport::RawAnswer answer, bool last);

  void on_call_ended();

  // The caller of these three holds the lock.
  void write_next();
  void write(Outgoing outgoing);
  void* after_writing();

  Headers metadata() const;

  grpc::ServerCompletionQueue& queue_;
  grpc::GenericServerContext context_;
  grpc::GenericServerAsyncReaderWriter stream_{&context_};
  grpc::ByteBuffer incoming_;
  std::stop_source cancellation_;

  std::mutex mutex_;
  std::deque<Outgoing> outbox_;
  std::size_t outbox_bytes_ = 0;
  std::function<void()> paused_read_;
  std::unique_ptr<grpc::Alarm> alarm_;
  bool writing_ = false;
  bool ended_ = false;
  bool hurried_ = false;
};

}  // namespace oipcheck::mocks
