#pragma once

// This header is for tests only. It has an endpoint that follows a script, and helpers that make its replies.

#include <mutex>

#include "transport/endpoint/endpoint.h"

namespace oipcheck::transport {

inline Reply http_reply(int status, std::string body = "", Headers headers = {}) {
  Reply reply{
      .status = status, .headers = std::move(headers), .body = std::move(body), .asked = {Transport::kRest}};
  if (status == 200) return reply;
  reply.outcome = Outcome::kRefusal;
  reply.code = status == 404 ? Code::kNotFound : Code::kInvalidArgument;
  return reply;
}

// It gives the replies in turn, and then successes. On a stream each request gets one message, which on a raw
// stream is the request itself.
class ScriptedEndpoint final : public Endpoint {
 public:
  explicit ScriptedEndpoint(std::vector<Reply> replies = {}) : replies_(std::move(replies)) {}

  std::vector<Request> requests;

  bool offers(Wire /*wire*/) const override { return true; }

  Reply send(const Request& request, const SendOptions& /*options*/) override {
    const std::scoped_lock lock(mutex_);
    requests.push_back(request);
    return requests.size() <= replies_.size() ? replies_[requests.size() - 1] : http_reply(200);
  }

  Reply stream(std::span<const InferRequest> streamed, const SendOptions& options,
               const OnMessage& on_message) override {
    for (std::size_t i = 0; i < streamed.size(); ++i) on_message(i, send(streamed[i], options));
    return {};
  }

  void start_call(RawCall call, OnAnswer on_answer) override {
    std::unique_lock lock(mutex_);
    Reply reply{.status = call.transport == Transport::kRest ? 200 : 0};
    if (raw_calls_.size() < replies_.size()) reply = replies_[raw_calls_.size()];
    raw_calls_.push_back(std::move(call));
    lock.unlock();
    on_answer({reply.status, reply.body, reply.headers});
  }

  std::shared_ptr<RequestStream> start_stream(RawCall /*call*/, OnAnswer on_answer) override {
    return std::make_shared<Echo>(std::move(on_answer));
  }

  RawCall raw_call(std::size_t index) {
    const std::scoped_lock lock(mutex_);
    return raw_calls_.at(index);
  }

  const InferRequest& inference(std::size_t index) const {
    return std::get<InferRequest>(requests.at(index));
  }

 private:
  class Echo final : public RequestStream {
   public:
    explicit Echo(OnAnswer on_answer) : on_answer_(std::move(on_answer)) {}
    ~Echo() override { on_answer_({.is_end = true}); }
    void write(std::string message) override { on_answer_({.body = std::move(message)}); }

   private:
    OnAnswer on_answer_;
  };

  std::mutex mutex_;
  std::vector<RawCall> raw_calls_;
  std::vector<Reply> replies_;
};

inline InferRequest sequence_step(std::int64_t id, bool start, bool end) {
  return {.model = "m",
          .parameters = {{"sequence_id", id}, {"sequence_start", start}, {"sequence_end", end}}};
}

}  // namespace oipcheck::transport
