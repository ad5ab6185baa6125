#include "harness/targets/remote_endpoint.h"

#include <thread>

namespace oipcheck {
namespace {

// A server that has just cost a full timeout gets only this long to show that it lives.
constexpr std::chrono::milliseconds kRecheckTimeout = std::chrono::seconds(2);
// One input may hang a sound server. This many cases in a row mean that it answers nothing.
constexpr int kMaxSilentCases = 3;

constexpr std::chrono::milliseconds kPollInterval(100);

bool shows_life(const Reply& reply) {
  return reply.answered() || reply.status != 0 || reply.outcome == Outcome::kTooLarge;
}

std::string describe_no(const Reply& reply) { return reply.succeeded() ? "ready is false" : describe(reply); }

}  // namespace

Reply RemoteEndpoint::send(const Request& request, SendOptions options) {
  options.timeout = timeout_;
  Reply reply = client_->send(request, options);
  note(reply);
  return reply;
}

StreamReply RemoteEndpoint::stream(std::span<const InferRequest> requests, Wire wire) {
  StreamReply reply = client_->stream(requests, {.wire = wire, .timeout = timeout_});
  note(reply.end);
  return reply;
}

void RemoteEndpoint::note(const Reply& reply) {
  const std::scoped_lock lock(mutex_);
  missed_a_reply_ = missed_a_reply_ || !reply.answered();
  timed_out_ = timed_out_ || reply.outcome == Outcome::kTimeout;
  if (reply.answered()) silent_cases_ = 0;
}

Status RemoteEndpoint::check_answering() {
  if (!std::exchange(timed_out_, false) || ++silent_cases_ < kMaxSilentCases) return {};
  return unavailable("the {} server let {} cases in a row time out", name(), kMaxSilentCases);
}

Status RemoteEndpoint::check_alive(std::optional<Action> second_call) {
  if (ever_reached_ && !std::exchange(missed_a_reply_, false)) return {};
  const auto brief = std::min(timeout_, kRecheckTimeout);
  const Reply reply = ask({Action::kLive}, ever_reached_ ? brief : timeout_);
  if (!shows_life(reply) && !(second_call && shows_life(ask({*second_call}, brief))))
    return unanswered(reply);
  ever_reached_ = true;
  return {};
}

Status RemoteEndpoint::wait_until_ready(std::span<const std::string> models,
                                        std::chrono::steady_clock::time_point deadline) {
  std::vector<Route> routes;
  for (const std::string& model : models) routes.push_back({Action::kModelReady, model});
  if (routes.empty()) routes.push_back({Action::kReady});
  for (const Route& route : routes) {
    while (true) {
      const auto left =
          std::chrono::ceil<std::chrono::milliseconds>(deadline - std::chrono::steady_clock::now());
      const Reply reply = ask(route, std::min(timeout_, std::max(left, kRecheckTimeout)));
      if (says_yes(reply)) break;
      if (left <= kPollInterval || reply.denies_access()) {
        return unavailable("{} did not become ready on {}: {}",
                           route.model.empty() ? "the server" : "model " + cite(route.model), name(),
                           describe_no(reply));
      }
      std::this_thread::sleep_for(kPollInterval);
    }
  }
  return {};
}

Result<std::optional<std::string>> RemoteEndpoint::why_not_ready(const std::string& model) {
  if (const auto known = readiness_.find(model); known != readiness_.end()) return known->second;
  OIP_ASSIGN(const Reply reply, ask({Action::kModelReady, model}));
  if (reply.denies_access())
    return unavailable("the {} server denies access ({}); see --header and --cert", name(), describe(reply));
  return readiness_[model] = says_yes(reply) ? std::nullopt : std::optional(describe_no(reply));
}

Result<Reply> RemoteEndpoint::ask(const Route& route) {
  Reply reply = ask(route, timeout_);
  return reply.answered() ? Result<Reply>(std::move(reply)) : unanswered(reply);
}

Reply RemoteEndpoint::ask(const Route& route, std::chrono::milliseconds timeout) {
  return client_->send(request_for(route, transport_), {.timeout = timeout, .follow_redirects = true});
}

Status RemoteEndpoint::unanswered(const Reply& reply) const {
  return unavailable("the {} server {}: {}", name(),
                     ever_reached_ ? "has stopped answering" : "is unreachable", printable(reply.message));
}

Result<Endpoints> make_endpoints(const RemoteOptions& options) {
  Endpoints endpoints;
  if (options.rest_url) {
    OIP_ASSIGN(auto client, make_rest_client(*options.rest_url, options.connection));
    endpoints.try_emplace(Transport::kRest, Transport::kRest, std::move(client), options.timeout);
  }
  if (options.grpc_address) {
    OIP_ASSIGN(auto client, make_grpc_client(*options.grpc_address, options.connection));
    endpoints.try_emplace(Transport::kGrpc, Transport::kGrpc, std::move(client), options.timeout);
  }
  return endpoints;
}

}  // namespace oipcheck
