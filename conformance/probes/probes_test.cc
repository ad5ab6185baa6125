#include "conformance/probes/probes.h"

#include <gmock/gmock.h>

#include "conformance/probes/leftovers.h"

namespace oipcheck {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Optional;

Reply http_reply(int status, std::string body = "") {
  Reply reply{.status = status, .body = std::move(body), .asked = {Transport::kRest}};
  if (status == 200) return reply;
  reply.outcome = Outcome::kRefusal;
  reply.code = status == 404 ? Code::kNotFound : Code::kInvalidArgument;
  return reply;
}

// It gives the replies in turn, and then successes.
class ScriptedPeer final : public Peer {
 public:
  std::vector<Reply> replies;
  std::vector<Request> requests;

  bool offers(Wire /*wire*/) const override { return true; }

  Reply send(const Request& request, Wire /*wire*/, Sending /*sending*/) override {
    requests.push_back(request);
    return requests.size() <= replies.size() ? replies[requests.size() - 1] : http_reply(200);
  }

  StreamReply stream(std::span<const InferRequest> /*requests*/, Wire /*wire*/,
                     Sending /*sending*/) override {
    return {};
  }
};

InferRequest step_of(std::int64_t id, bool start, bool end) {
  return {.model = "m",
          .parameters = {{"sequence_id", id}, {"sequence_start", start}, {"sequence_end", end}}};
}

std::vector<InferRequest> inferences_sent(const ScriptedPeer& peer) {
  std::vector<InferRequest> sent;
  sent.reserve(peer.requests.size());
  for (const Request& request : peer.requests) sent.push_back(std::get<InferRequest>(request));
  return sent;
}

TEST(Leftovers, EndsOnlyTheSequencesThatMayBeOpen) {
  Leftovers leftovers;
  leftovers.note(step_of(1, true, false), http_reply(200));
  leftovers.note(step_of(1, false, true), http_reply(200));
  leftovers.note(step_of(2, true, false), http_reply(400));
  leftovers.note(step_of(3, true, false), {Outcome::kTimeout});
  leftovers.note(step_of(4, true, false), http_reply(200));
  leftovers.note(step_of(4, false, true), http_reply(400));
  leftovers.note(step_of(5, false, false), http_reply(200));
  leftovers.note(step_of(0, true, false), http_reply(200));
  ScriptedPeer peer;
  leftovers.give_back(peer, Wire::kRestJson);
  EXPECT_THAT(inferences_sent(peer), ElementsAre(step_of(3, false, true), step_of(4, false, true)));
  EXPECT_TRUE(leftovers.empty());
}

TEST(Leftovers, CostsASilentServerOneTimeout) {
  Leftovers leftovers;
  for (const std::int64_t id : {1, 2, 3}) leftovers.note(step_of(id, true, false), http_reply(200));
  ScriptedPeer peer;
  peer.replies = {{Outcome::kTimeout}};
  leftovers.give_back(peer, Wire::kRestJson);
  EXPECT_EQ(peer.requests.size(), 1);
}

TEST(Serving, TellsAnAbsentModelFromAnAbsentRoute) {
  const auto verdict = [](const Reply& readiness, const Reply& metadata) {
    return why_not_served(
        [&](const Route& route) { return route.action == Action::kModelReady ? readiness : metadata; },
        {"m"});
  };
  const Reply described = http_reply(200, R"({"name": "m"})");
  EXPECT_EQ(verdict(http_reply(200), http_reply(404)), std::nullopt);
  EXPECT_EQ(verdict(http_reply(404), described), std::nullopt);
  EXPECT_THAT(verdict(http_reply(400), described), Optional(HasSubstr("model 'm' is not ready")));
  EXPECT_THAT(verdict(http_reply(200, R"({"ready": false})"), described),
              Optional(HasSubstr("ready is false")));
  EXPECT_THAT(verdict(http_reply(404, "<html>"), http_reply(404)), Optional(HasSubstr("an HTML page")));
}

TEST(Trial, SkipsWhatIsTurnedAwayAndFailsWhatIsRefused) {
  const Subject subject;
  const auto run = [&](int status) {
    ScriptedPeer peer;
    peer.replies = {http_reply(status)};
    const auto script = [](Trial& trial) {
      trial.require_success(trial.send_unchecked(step_of(0, false, false)), "infer.ok");
    };
    return Trial::run(script, "infer.ok", Wire::kRestJson, subject, peer);
  };
  for (const int status : {413, 429, 503}) {
    EXPECT_THAT(run(status).judgement.findings, IsEmpty());
    EXPECT_EQ(run(status).skip.cause, Skip::Cause::kTurnedAway);
  }
  EXPECT_TRUE(run(400).judgement.broke("infer.ok"));
}

}  // namespace
}  // namespace oipcheck
