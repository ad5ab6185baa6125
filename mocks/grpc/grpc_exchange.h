// One gRPC call's reads and writes. Its operations and its open requests keep it alive. Thread-safe.
#pragma once

#include <grpcpp/alarm.h>
#include <grpcpp/generic/async_generic_service.h>

#include <deque>

#include "mocks/grpc/infer_stream.h"

namespace oipcheck::mocks {

// What to do when an operation completes. Each tag on the completion queue is one of these, and the poller's
// to free.
using Continuation = std::function<void(bool succeeded)>;

class GrpcExchange : public std::enable_shared_from_this<GrpcExchange> {
 public:
  explicit GrpcExchange(grpc::ServerCompletionQueue& queue) : queue_(queue) {}

  void await_client(grpc::AsyncGenericService& service, Continuation then);
  void serve(Service& service);
  void refuse(int status, std::string message) { send(GrpcAnswer{status, std::move(message)}, true); }

  // Ends a delay, and lets no other begin.
  void hurry();

 private:
  using Clock = std::chrono::system_clock;

  struct Outgoing {
    std::optional<GrpcAnswer> answer;  // Nothing for the end of a stream.
    bool last = false;
    Clock::time_point due;
  };

  // `take` gets nothing once the client has no more to say.
  void read(std::function<void(std::optional<std::string_view>)> take);
  void read_stream(const std::shared_ptr<InferStream>& stream);
  void send(std::optional<GrpcAnswer> answer, bool last);

  void on_call_ended();

  // These need the lock.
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
