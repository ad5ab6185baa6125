#pragma once

// This is one ModelStreamInfer call, with no sockets. The server's thread gives it the requests, and the
// engine's threads give it the answers.

#include <list>

#include "mocks/routes/grpc_methods.h"
#include "mocks/routes/response_feed.h"

namespace oipcheck::mocks {

// A model that is not decoupled answers in the order of the requests. Open requests keep the stream alive,
// and it sends the end when it goes.
class InferStream final : public transport::RequestStream, public std::enable_shared_from_this<InferStream> {
 public:
  InferStream(Service& service, transport::RawCall call, transport::OnAnswer on_answer);
  InferStream(const InferStream&) = delete;
  InferStream& operator=(const InferStream&) = delete;
  ~InferStream() override { send_({.is_end = true}); }

  void write(std::string message) override;

 private:
  using Turns = std::list<std::optional<transport::RawAnswer>>;
  struct Request;

  bool is_decoupled(const InferRequest& request) const;
  transport::RawAnswer answer(const Request& request, FedResponse next) const;
  void answer_in_turn(Turns::iterator turn, transport::RawAnswer answer);

  Service& service_;
  const Headers metadata_;
  const std::stop_token cancellation_;
  const bool errors_end_it_;
  const transport::OnAnswer send_;
  std::mutex mutex_;
  Turns turns_;
};

}  // namespace oipcheck::mocks
