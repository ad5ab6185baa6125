#include "conformance/conversation/conversation.h"

#include <gmock/gmock.h>

#include "conformance/conversation/serving.h"
#include "transport/endpoint/testing.h"

namespace oipcheck::conformance {
namespace {

using testing::HasSubstr;
using testing::Optional;

fixtures::Step one_request(InferRequest request) { return {.exchanges = {{std::move(request)}}}; }

TEST(Conversation, EndsOnlyTheSequencesThatMayBeOpen) {
  const std::vector<std::pair<InferRequest, transport::Reply>> script{
      {transport::sequence_step(1, true, false), transport::http_reply(200)},
      {transport::sequence_step(1, false, true), transport::http_reply(200)},
      {transport::sequence_step(2, true, false), transport::http_reply(400)},
      {transport::sequence_step(3, true, false), {transport::Outcome::kTimeout}},
      {transport::sequence_step(4, true, false), transport::http_reply(200)},
      {transport::sequence_step(4, false, true), transport::http_reply(400)},
      {transport::sequence_step(5, false, false), transport::http_reply(200)},
      {transport::sequence_step(0, true, false), transport::http_reply(200)}};
  std::vector<transport::Reply> replies;
  replies.reserve(script.size());
  for (const auto& [request, reply] : script) replies.push_back(reply);
  transport::ScriptedEndpoint server(replies);
  Conversation conversation(server, {Wire::kRestJson}, false);
  for (const auto& [request, reply] : script) conversation.run(one_request(request));
  conversation.end();
  ASSERT_EQ(server.requests.size(), 10);
  EXPECT_EQ(server.inference(8), transport::sequence_step(3, false, true));
  EXPECT_EQ(server.inference(9), transport::sequence_step(4, false, true));
}

TEST(Conversation, CostsASilentServerOneTimeoutAtItsEnd) {
  transport::ScriptedEndpoint server(
      {transport::http_reply(200), transport::http_reply(200), {transport::Outcome::kTimeout}});
  Conversation conversation(server, {Wire::kRestJson}, false);
  for (const std::int64_t id : {1, 2})
    conversation.run(one_request(transport::sequence_step(id, true, false)));
  conversation.end();
  EXPECT_EQ(server.requests.size(), 3);
}

TEST(Conversation, RecordsEachStepWithWhatItSaw) {
  transport::ScriptedEndpoint server({transport::http_reply(400, "no")});
  Conversation conversation(server, {Wire::kRestJson}, true);
  conversation.run(one_request({.model = "first"}));
  conversation.run({.exchanges = {{InferRequest{"second"}}, {InferRequest{"third"}}}});
  const std::vector<fixtures::Step> steps = conversation.steps_with_replies();
  ASSERT_EQ(steps.size(), 2);
  EXPECT_EQ(steps[0].exchanges.at(0).seen.at(0).body, "no");
  EXPECT_EQ(steps[1].exchanges.at(1).model(), "third");
  EXPECT_EQ(steps[1].exchanges.at(1).seen.at(0).status, 200);
}

TEST(Serving, TellsAnAbsentModelFromAnAbsentRoute) {
  const auto verdict = [](const transport::Reply& readiness, const transport::Reply& metadata) {
    return why_not_served(
        [&](const Route& route) { return route.action == Action::kModelReady ? readiness : metadata; },
        {"m"});
  };
  const transport::Reply described = transport::http_reply(200, R"({"name": "m"})");
  EXPECT_EQ(verdict(transport::http_reply(200), transport::http_reply(404)), std::nullopt);
  EXPECT_EQ(verdict(transport::http_reply(404), described), std::nullopt);
  EXPECT_THAT(verdict(transport::http_reply(400), described), Optional(HasSubstr("model 'm' is not ready")));
  EXPECT_THAT(verdict(transport::http_reply(200, R"({"ready": false})"), described),
              Optional(HasSubstr("ready is false")));
  EXPECT_THAT(verdict(transport::http_reply(404, "<html>"), transport::http_reply(404)),
              Optional(HasSubstr("an HTML page")));
}

}  // namespace
}  // namespace oipcheck::conformance
