#include "conformance/probes/probes.h"

#include <gmock/gmock.h>

#include "conformance/probes/repeatability.h"
#include "conformance/probes/repro_steps.h"
#include "transport/endpoint/testing.h"

namespace oipcheck::conformance {
namespace {

ProbeResult require_success_of(int status) {
  transport::Reply reply = transport::http_reply(status, R"({"error": "no"})");
  reply.asked.route = {Action::kInfer, "m"};
  transport::ScriptedEndpoint server({reply});
  const auto script = [](ProbeContext& probe) {
    probe.require_success(probe.send_unchecked(InferRequest{"m"}), "infer.ok");
  };
  return ProbeContext::run(script, "infer.ok", Wire::kRestJson, ModelUnderTest(), server,
                           /*keeps_record=*/true);
}

TEST(ProbeContext, SkipsWhatIsTurnedAway) {
  for (const int status : {413, 429, 503}) {
    const ProbeResult result = require_success_of(status);
    EXPECT_THAT(result.judgement.findings, testing::IsEmpty());
    EXPECT_EQ(result.skip.cause, Skip::Cause::kTurnedAway);
  }
}

TEST(ProbeContext, BlamesTheServerForAMistakeThatResetsTheCall) {
  const auto blames_the_server = [](const char* message) {
    transport::Reply reply{.outcome = transport::Outcome::kRefusal, .message = message, .status = 1};
    reply.asked.transport = Transport::kGrpc;
    transport::ScriptedEndpoint server({reply});
    const auto script = [](ProbeContext& probe) {
      probe.expect_refusal(InferRequest{"m"}, "a mistake", probe.rule());
    };
    return ProbeContext::run(script, "infer.rejects-invalid", Wire::kGrpcTyped, ModelUnderTest(), server)
        .judgement.broke("error.client-fault");
  };
  EXPECT_TRUE(blames_the_server("Received RST_STREAM with error code 8"));
  EXPECT_FALSE(blames_the_server("the model has cancelled the request"));
}

TEST(ProbeContext, LeavesAStepThatRepeatsItsFinding) {
  const ProbeResult result = require_success_of(400);
  ASSERT_TRUE(result.judgement.broke("infer.ok"));
  const ReproSteps repro = repro_steps(result.record, Wire::kRestJson, result.judgement.findings);
  EXPECT_TRUE(repro.complete);
  EXPECT_EQ(repro.steps.at(0).exchanges.at(0).expect.rule, "infer.ok");
  EXPECT_FALSE(repro_steps(result.record, Wire::kGrpcRaw, result.judgement.findings).complete);
}

TEST(Repeatability, IsJudgedOutputByOutput) {
  const auto reply_at = [](char time) {
    InferResponse response;
    response.outputs = {{"score", DataType::kUint8, {1}, "7"}, {"time", DataType::kUint8, {1}, {time}}};
    return transport::Reply{.response = response};
  };
  const transport::Reply first = reply_at(0);
  unsigned asked = 0;
  const auto ticks_at_the_third = [&](unsigned turn) {
    ++asked;
    return Repeat{first, reply_at(turn == 2 ? 1 : 0)};
  };
  EXPECT_EQ(outputs_that_repeat({"time"}, ticks_at_the_third), NameSet());
  EXPECT_EQ(asked, 3U);
  EXPECT_EQ(outputs_that_repeat({"score", "time"}, ticks_at_the_third), NameSet{"score"});
}

}  // namespace
}  // namespace oipcheck::conformance
