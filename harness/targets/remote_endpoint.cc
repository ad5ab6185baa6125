#include "harness/targets/remote_endpoint.h"

#include <thread>

#include "harness/targets/needs.h"
#include "transport/wrappers/retries.h"

namespace oipcheck::harness {
namespace {

// A server that has just cost a full timeout gets only this long to show that it lives.
constexpr std::chrono::milliseconds kRecheckTimeout = std::chrono::seconds(2);
// One input may hang a sound server. This many cases in a row mean that it answers nothing.
constexpr int kMaxSilentCases = 3;

constexpr std::chrono::milliseconds kPollInterval(100);

bool shows_life(const transport::Reply& reply) {
  return reply.answered() || reply.status != 0 || reply.outcome == transport::Outcome::kTooLarge;
}

}  // namespace

transport::Reply RemoteEndpoint::send(const Request& request, const transport::SendOptions& options) {
  transport::SendOptions limited = options.within(timeout_);
  // A model or a region must not be left half changed.
  if (change_made_by(request) != ServerChange::kNone) limited.survives_interruption = true;
  transport::Reply reply = retrying_.send(request, limited);
  note(reply);
  return reply;
}

transport::Reply RemoteEndpoint::stream(std::span<const InferRequest> requests,
                                        const transport::SendOptions& options,
                                        const transport::OnMessage& on_message) {
  transport::Reply end = retrying_.stream(requests, options.within(timeout_), on_message);
  note(end);
  return end;
}

void RemoteEndpoint::note(const transport::Reply& reply) {
  const std::scoped_lock lock(mutex_);
  missed_a_reply_ = missed_a_reply_ || !reply.answered();
  timed_out_ = timed_out_ || reply.outcome == transport::Outcome::kTimeout;
  if (reply.answered()) silent_cases_ = 0;
  if (reply.succeeded() && reply.asked.inference) proven_models_.insert(reply.asked.route->model);
}

bool RemoteEndpoint::is_proven(const std::string& model) {
  const std::scoped_lock lock(mutex_);
  return proven_models_.contains(model);
}

Status RemoteEndpoint::check_answering() {
  const std::scoped_lock lock(mutex_);
  if (!std::exchange(timed_out_, false) || ++silent_cases_ < kMaxSilentCases) return {};
  return unavailable("the {} server let {} cases in a row time out", name(), kMaxSilentCases);
}

Status RemoteEndpoint::check_alive(std::optional<Action> second_call) {
  std::unique_lock lock(mutex_);
  if (ever_reached_ && !std::exchange(missed_a_reply_, false)) return {};
  lock.unlock();
  const auto brief = std::min(timeout_, kRecheckTimeout);
  const transport::Reply reply = ask({Action::kLive}, ever_reached_ ? brief : timeout_);
  if (!shows_life(reply) && !(second_call && shows_life(ask({*second_call}, brief))))
    return unanswered(reply);
  ever_reached_ = true;
  return {};
}

Status RemoteEndpoint::wait_until_ready(std::span<const conformance::ModelVersion> models,
                                        std::chrono::steady_clock::time_point deadline) {
  std::vector<Route> routes;
  for (const auto& [model, version] : models) routes.push_back({Action::kModelReady, model, version});
  if (routes.empty()) routes.push_back({Action::kReady});
  for (const Route& route : routes) {
    while (true) {
      const auto left =
          std::chrono::ceil<std::chrono::milliseconds>(deadline - std::chrono::steady_clock::now());
      const transport::Reply reply = ask(route, std::min(timeout_, std::max(left, kRecheckTimeout)));
      if (conformance::says_ready(reply)) break;
      if (left <= kPollInterval || reply.denies_access()) {
        if (route.model.empty() || !reply.answered()) {
          return unavailable("{} did not become ready on {}: {}",
                             route.model.empty() ? "the server" : "model " + cite(route.model), name(),
                             reply.succeeded() ? "ready is false" : describe(reply));
        }
        return unavailable("model {} did not become ready on {}: {}", cite(route.model), name(),
                           conformance::describe_absence({route.model, route.version}, reply));
      }
      if (!transport::pause_unless(kPollInterval, transport::interrupted))
        return transport::check_not_interrupted();
    }
  }
  return {};
}

Result<std::optional<std::string>> RemoteEndpoint::why_absent(const conformance::ModelVersion& wanted) {
  if (wanted.version.empty() && is_proven(wanted.model)) return std::optional<std::string>();
  if (const auto known = absences_.find(wanted); known != absences_.end()) return known->second;
  Status lost;
  const auto ask_and_watch = [&](const Route& route) {
    transport::Reply reply = ask(route, timeout_);
    if (!reply.answered()) lost = unanswered(reply);
    if (reply.denies_access())
      lost =
          unavailable("the {} server denies access ({}); see --header and --cert", name(), describe(reply));
    return reply;
  };
  absences_[wanted] = conformance::why_not_served(ask_and_watch, wanted);
  OIP_TRY(lost);
  return absences_[wanted];
}

std::optional<std::string> RemoteEndpoint::why_absent(const conformance::ModelVersion& wanted,
                                                      const transport::Reply& refusal) {
  // A gateway may route nothing but inference, and then only a success shows that the model is there.
  const bool may_be_gone =
      refusal.code == Code::kNotFound || refusal.code == Code::kUnavailable || !wanted.version.empty();
  if (is_proven(wanted.model) && !may_be_gone) return std::nullopt;
  return conformance::why_refusal_is_absence([this](const Route& route) { return ask(route, timeout_); },
                                             wanted, refusal);
}

Result<transport::Reply> RemoteEndpoint::ask(const Route& route) {
  transport::Reply reply = transport::ask(*this, route, {plain_form_});
  if (!reply.answered()) return unanswered(reply);
  return reply;
}

transport::Reply RemoteEndpoint::ask(const Route& route, std::chrono::milliseconds timeout) {
  return transport::ask(*client_, route, {.wire = plain_form_, .timeout = timeout});
}

Status RemoteEndpoint::unanswered(const transport::Reply& reply) const {
  OIP_TRY(transport::check_not_interrupted());
  return unavailable("the {} server {}: {}", name(),
                     ever_reached_ ? "has stopped answering" : "is unreachable", printable(reply.message));
}

}  // namespace oipcheck::harness
