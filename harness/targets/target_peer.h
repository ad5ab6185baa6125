#pragma once

#include "conformance/probes/peer.h"
#include "harness/targets/target.h"

namespace oipcheck {

// A target as a survey sees it. Each request is a case of its own, so use it from one thread.
class TargetPeer final : public Peer {
 public:
  // The embedded mock serves these models.
  explicit TargetPeer(Target& target, std::vector<ModelSpec> models = {})
      : target_(target), models_(std::move(models)) {}

  // Why the target is lost, if it is.
  const Status& status() const { return status_; }
  bool offers(Wire wire) const override { return target_.offers(wire); }

  Reply send(const Request& request, Wire wire, Sending sending) override {
    const Case scenario{.models = models_, .steps = {{.exchanges = {{request, sending.layout}}}}};
    const Result<Opening> opening = status_.ok() ? target_.open(scenario, wire) : status_;
    status_ = opening.status();
    const auto* session = opening.ok() ? std::get_if<std::unique_ptr<Session>>(&*opening) : nullptr;
    return session == nullptr ? Reply{Outcome::kUnreachable, status_.message()}
                              : (*session)->run(scenario.steps.front(), sending.patience).replies.front();
  }

  StreamReply stream(std::span<const InferRequest> /*requests*/, Wire /*wire*/,
                     Sending /*sending*/) override {
    throw std::logic_error("a survey opens no stream");
  }

 private:
  Target& target_;
  std::vector<ModelSpec> models_;
  Status status_;
};

}  // namespace oipcheck
