#include <gmock/gmock.h>

#include "transport/endpoint/collect.h"
#include "transport/endpoint/testing.h"
#include "transport/wrappers/renaming.h"
#include "transport/wrappers/retries.h"

namespace oipcheck::transport {
namespace {

using namespace std::chrono_literals;

// In milliseconds, for a server that always answers so.
std::vector<std::int64_t> pauses_for(Patience patience, int status, Headers headers = {}) {
  const Reply reply{.outcome = Outcome::kRefusal,
                    .status = status,
                    .headers = std::move(headers),
                    .asked = {Transport::kRest}};
  Retries retries(patience, 30s);
  std::vector<std::int64_t> pauses;
  while (const auto pause = retries.pause_after(reply)) pauses.push_back(pause->count());
  return pauses;
}

TEST(Retries, DoubleThePauseAndGiveUp) {
  EXPECT_THAT(pauses_for(Patience::kBrief, 503), testing::ElementsAre(20, 40, 80, 160, 320, 640));
  // 1,260 ms, and then six more of 640 to pass five seconds.
  EXPECT_EQ(pauses_for(Patience::kLong, 429).size(), 12);
}

TEST(Retries, ObeyRetryAfterWithinTheLimit) {
  EXPECT_THAT(pauses_for(Patience::kIfTold, 429, {{"retry-after", "12"}}),
              testing::ElementsAre(12'000, 12'000));
  EXPECT_THAT(pauses_for(Patience::kBrief, 429, {{"Retry-After", "31"}}), testing::IsEmpty());
  EXPECT_EQ(pauses_for(Patience::kIfTold, 503, {{"Retry-After", "Sun, 06 Nov 1994 08:49:37 GMT"}}).at(0), 20);
}

TEST(Retries, LeaveOtherRefusalsAlone) {
  EXPECT_THAT(pauses_for(Patience::kIfTold, 503), testing::IsEmpty());
  EXPECT_THAT(pauses_for(Patience::kLong, 413), testing::IsEmpty());
  EXPECT_THAT(pauses_for(Patience::kLong, 500, {{"Retry-After", "1"}}), testing::IsEmpty());
}

TEST(Retrying, GivesTheReplyAfterTheLastRefusal) {
  ScriptedEndpoint server({http_reply(429), http_reply(503), http_reply(400)});
  EXPECT_EQ(Retrying(server).send(InferRequest(), {}).status, 400);
  EXPECT_EQ(server.requests.size(), 3);
}

TEST(PendingReply, CanBeCancelledInALongPause) {
  ScriptedEndpoint server({http_reply(429, "", {{"Retry-After", "3600"}})});
  Retrying retrying(server);
  const Request request;
  PendingReply pending = start(retrying, request, {});
  pending.cancel();
  EXPECT_EQ(pending.get().status, 429);
}

TEST(Renaming, GivesASequenceOneFreshIdOnCallsAndStreams) {
  ScriptedEndpoint server;
  const ModelMap models{{"m", "theirs"}};
  Renaming renaming(server, models);
  const InferRequest step = sequence_step(7, true, false);
  renaming.send(step, {});
  collect_stream(renaming, {&step, 1}, {});
  EXPECT_EQ(server.inference(0).model, "theirs");
  EXPECT_NE(server.inference(0).parameters.at("sequence_id"), Parameter(std::int64_t{7}));
  EXPECT_EQ(server.inference(1), server.inference(0));
}

TEST(Renaming, KeepsTheIdOfASequenceThatARawStepBegan) {
  ScriptedEndpoint server;
  const ModelMap models;
  Renaming renaming(server, models);
  renaming.send(
      RawRest{"m", "POST", "/v2/models/m/infer", {}, R"({"parameters": {"sequence_id": 7}, "inputs": []})"},
      {});
  renaming.send(sequence_step(7, false, true), {});
  EXPECT_EQ(server.inference(1), sequence_step(7, false, true));
}

}  // namespace
}  // namespace oipcheck::transport
