#include "harness/targets/remote_session.h"

#include <future>
#include <list>

#include "conformance/probes/leftovers.h"
#include "harness/targets/needs.h"
#include "harness/targets/send_exchange.h"

namespace oipcheck {
namespace {

class RemoteSession final : public Session, private Peer {
 public:
  RemoteSession(RemoteEndpoint& endpoint, Wire wire, const ModelMap& models)
      : endpoint_(endpoint), wire_(wire), renaming_(models) {}

  StepRecord run(const Step& step, Patience patience) override {
    // The case's own requests may be what keeps the server busy.
    if (patience == Patience::kLong && (step.exchanges.size() > 1 || !leftovers_.empty()))
      patience = Patience::kBrief;
    if (step.streamed) return run_stream(step, patience);

    const auto launch = step.exchanges.size() == 1 ? std::launch::deferred : std::launch::async;
    std::list<Request> renamed;
    std::vector<std::pair<const Request*, std::future<SharedReply>>> pending;
    pending.reserve(step.exchanges.size());
    for (const Exchange& exchange : step.exchanges) {
      const Sending sending{exchange.json_layout, patience_for(exchange, patience)};
      const auto send_one = [this, sending, options = options_for(exchange, wire_)](const Request& request) {
        return endpoint_.send(request, options, sending);
      };
      const Request* request = &exchange.request;
      if (renaming_.changes(*request)) request = &renamed.emplace_back(renaming_.apply(*request));
      pending.emplace_back(request, std::async(launch, send_exchange, send_one, wire_, std::cref(exchange),
                                               std::cref(*request)));
    }
    StepRecord record;
    for (auto& [request, answer] : pending) {
      SharedReply sent = answer.get();
      if (sent.registered) leftovers_.note(*request, sent.reply);
      if (!sent.registered && sent.reply.refused()) record.skip_reason = takes_no_region(sent.reply);
      record.replies.push_back(renaming_.undo(std::move(sent.reply)));
    }
    return record;
  }

  std::optional<std::string> why_absent(const Request& request, const Reply& refusal) override {
    const std::optional<ModelVersion> wanted = renaming_.model_needed(request);
    if (!wanted) return std::nullopt;
    return endpoint_.why_absent(*wanted, refusal);
  }

  std::vector<std::string> close() override {
    leftovers_.give_back(*this, wire_);
    return {};
  }

 private:
  // A request that may be turned away is not sent again. Nor, on the server's word alone, is one that may
  // fail.
  static Patience patience_for(const Exchange& exchange, Patience patience) {
    if (expects_to_be_turned_away(exchange.expect)) return Patience::kNone;
    if (patience == Patience::kIfTold && exchange.expect.allows_failure()) return Patience::kNone;
    return patience;
  }

  StepRecord run_stream(const Step& step, Patience patience) {
    std::vector<InferRequest> requests;
    requests.reserve(step.exchanges.size());
    for (const Exchange& exchange : step.exchanges)
      requests.push_back(std::get<InferRequest>(renaming_.apply(exchange.request)));
    StreamReply stream = endpoint_.stream(requests, wire_, {.patience = patience});
    // A decoupled model may take a request and send nothing for it.
    Reply silence = stream.end;
    silence.streamed = true;
    for (std::size_t i = 0; i < requests.size(); ++i) {
      std::vector<Reply>& replies = stream.by_request[i];
      leftovers_.note(requests[i], replies.empty() ? silence : replies.back());
      for (Reply& reply : replies) reply = renaming_.undo(std::move(reply));
    }
    return {.stream = std::move(stream)};
  }

  // The leftovers are given back through these, under the names that the server knows.
  bool offers(Wire wire) const override { return wire == wire_; }
  Reply send(const Request& request, Wire wire, Sending sending) override {
    return endpoint_.send(request, {wire}, sending);
  }
  StreamReply stream(std::span<const InferRequest> requests, Wire wire, Sending sending) override {
    return endpoint_.stream(requests, wire, sending);
  }

  RemoteEndpoint& endpoint_;
  Wire wire_;
  Renaming renaming_;
  Leftovers leftovers_;
};

}  // namespace

std::unique_ptr<Session> make_remote_session(RemoteEndpoint& endpoint, Wire wire, const ModelMap& models) {
  return std::make_unique<RemoteSession>(endpoint, wire, models);
}

}  // namespace oipcheck
