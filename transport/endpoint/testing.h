#pragma once

// For tests only.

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

// It gives the replies in turn, and then successes. On a stream each request gets one message.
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

  const InferRequest& inference(std::size_t index) const {
    return std::get<InferRequest>(requests.at(index));
  }

 private:
  std::mutex mutex_;
  std::vector<Reply> replies_;
};

inline InferRequest sequence_step(std::int64_t id, bool start, bool end) {
  return {.model = "m",
          .parameters = {{"sequence_id", id}, {"sequence_start", start}, {"sequence_end", end}}};
}

}  // namespace oipcheck::transport
