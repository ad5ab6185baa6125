// One ModelStreamInfer call, with no sockets. The server's polling thread gives it the requests, and the
// engine's threads give it the answers.
#pragma once

#include <list>

#include "mocks/grpc/grpc_methods.h"

namespace oipcheck::mocks {

// A model that is not decoupled answers in the order of the requests. Open requests keep the stream alive,
// and it calls `end` when it goes.
class InferStream : public std::enable_shared_from_this<InferStream> {
 public:
  InferStream(Service& service, Headers metadata, std::stop_token cancellation, GrpcReply send,
              std::function<void()> end);
  InferStream(const InferStream&) = delete;
  InferStream& operator=(const InferStream&) = delete;
  ~InferStream() { end_(); }

  // Does not wait for the model.
  void take(std::string_view message);

 private:
  using Turns = std::list<std::optional<GrpcAnswer>>;
  struct Request;

  GrpcAnswer answer(Request& request, Result<InferResponse> response, bool final) const;
  void answer_in_turn(Turns::iterator turn, GrpcAnswer answer);

  Service& service_;
  const Headers metadata_;
  const std::stop_token cancellation_;
  const bool errors_end_it_;
  const GrpcReply send_;
  const std::function<void()> end_;
  std::mutex mutex_;
  Turns turns_;
};

}  // namespace oipcheck::mocks
