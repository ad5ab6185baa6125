#include "harness/targets/remote_endpoint.h"

#include "backends/codecs/grpc_codec.h"

namespace oipcheck {
namespace {

// A server that has just cost a full timeout gets only this long to show that it lives.
constexpr std::chrono::milliseconds kRecheckTimeout = std::chrono::seconds(2);
// One input may hang a sound server. This many cases in a row mean that it answers nothing.
constexpr int kMaxSilentCases = 3;

}  // namespace

Reply RemoteEndpoint::send(const Request& request, Wire wire, JsonLayout layout) {
  Reply reply = client_->send(request, {wire, layout, timeout_});
  const std::scoped_lock lock(mutex_);
  missed_a_reply_ = missed_a_reply_ || !reply.answered();
  timed_out_ = timed_out_ || reply.outcome == Outcome::kTimeout;
  if (reply.answered()) silent_cases_ = 0;
  return reply;
}

Status RemoteEndpoint::check_reachable() {
  if (std::exchange(timed_out_, false) && ++silent_cases_ == kMaxSilentCases) {
    return unavailable("the {} server let {} cases in a row time out", name(), kMaxSilentCases);
  }
  if (ever_reached_ && !std::exchange(missed_a_reply_, false)) return {};
  const Request live = transport_ == Transport::kRest
                           ? Request(RawRest{.method = "GET", .path = "/v2/health/live"})
                           : RawGrpc{.method = "ServerLive"};
  OIP_TRY(ask(live, ever_reached_ ? std::min(timeout_, kRecheckTimeout) : timeout_).status());
  ever_reached_ = true;
  return {};
}

Result<bool> RemoteEndpoint::is_ready(const std::string& model) {
  if (const auto known = ready_models_.find(model); known != ready_models_.end()) return known->second;
  const bool rest = transport_ == Transport::kRest;
  OIP_ASSIGN(const Reply reply,
             ask(rest ? Request(RawRest{model, "GET", "/v2/models/{model}/ready"})
                      : RawGrpc{model, "ModelReady", encode_grpc_model_reference({model})}));
  bool ready = reply.outcome == Outcome::kSuccess;
  if (ready && !rest) {
    const Result<bool> flag = decode_grpc_flag(reply.body);
    ready = flag.ok() && *flag;
  }
  return ready_models_[model] = ready;
}

Result<Reply> RemoteEndpoint::ask(const Request& request) { return ask(request, timeout_); }

Result<Reply> RemoteEndpoint::ask(const Request& request, std::chrono::milliseconds timeout) {
  Reply reply = client_->send(request, {.timeout = timeout});
  if (reply.answered()) return reply;
  return unavailable("the {} server {}: {}", name(),
                     ever_reached_ ? "has stopped answering" : "is unreachable", printable(reply.message));
}

}  // namespace oipcheck
