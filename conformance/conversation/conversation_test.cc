#include "conformance/conversation/conversation.h"

#include <gmock/gmock.h>

#include "conformance/conversation/serving.h"
#include "transport/endpoint/testing.h"

namespace oipcheck {
namespace {

using testing::HasSubstr;
using testing::Optional;

Step one_request(InferRequest request) { return {.exchanges = {{std::move(request)}}}; }

TEST(Conversation, EndsOnlyTheSequencesThatMayBeOpen) {
  const std::vector<std::pair<InferRequest, Reply>> script{
      {sequence_step(1, true, false), http_reply(200)},  {sequence_step(1, false, true), http_reply(200)},
      {sequence_step(2, true, false), http_reply(400)},  {sequence_step(3, true, false), {Outcome::kTimeout}},
      {sequence_step(4, true, false), http_reply(200)},  {sequence_step(4, false, true), http_reply(400)},
      {sequence_step(5, false, false), http_reply(200)}, {sequence_step(0, true, false), http_reply(200)}};
  std::vector<Reply> replies;
  replies.reserve(script.size());
  for (const auto& [request, reply] : script) replies.push_back(reply);
  ScriptedEndpoint server(replies);
  Conversation conversation(server, {Wire::kRestJson}, false);
  for (const auto& [request, reply] : script) conversation.run(one_request(request));
  conversation.end();
  ASSERT_EQ(server.requests.size(), 10);
  EXPECT_EQ(server.inference(8), sequence_step(3, false, true));
  EXPECT_EQ(server.inference(9), sequence_step(4, false, true));
}

TEST(Conversation, CostsASilentServerOneTimeoutAtItsEnd) {
  ScriptedEndpoint server({http_reply(200), http_reply(200), {Outcome::kTimeout}});
  Conversation conversation(server, {Wire::kRestJson}, false);
  for (const std::int64_t id : {1, 2}) conversation.run(one_request(sequence_step(id, true, false)));
  conversation.end();
  EXPECT_EQ(server.requests.size(), 3);
}

TEST(Conversation, RecordsEachStepWithWhatItSaw) {
  ScriptedEndpoint server({http_reply(400, "no")});
  Conversation conversation(server, {Wire::kRestJson}, true);
  conversation.run(one_request({.model = "first"}));
  conversation.run({.exchanges = {{InferRequest{"second"}}, {InferRequest{"third"}}}});
  const std::vector<Step> steps = conversation.steps_with_replies();
  ASSERT_EQ(steps.size(), 2);
  EXPECT_EQ(steps[0].exchanges.at(0).seen.at(0).body, "no");
  EXPECT_EQ(steps[1].exchanges.at(1).model(), "third");
  EXPECT_EQ(steps[1].exchanges.at(1).seen.at(0).status, 200);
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

}  // namespace
}  // namespace oipcheck
