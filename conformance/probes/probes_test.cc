#include "conformance/probes/probes.h"

#include <gmock/gmock.h>

#include "conformance/probes/repro_steps.h"
#include "transport/endpoint/testing.h"

namespace oipcheck {
namespace {

TrialResult require_success_of(int status) {
  Reply reply = http_reply(status, R"({"error": "no"})");
  reply.asked.route = {Action::kInfer, "m"};
  ScriptedEndpoint server({reply});
  const auto script = [](Trial& trial) {
    trial.require_success(trial.send_unchecked(InferRequest{"m"}), "infer.ok");
  };
  return Trial::run(script, "infer.ok", Wire::kRestJson, Subject(), server, /*keeps_record=*/true);
}

TEST(Trial, SkipsWhatIsTurnedAway) {
  for (const int status : {413, 429, 503}) {
    const TrialResult result = require_success_of(status);
    EXPECT_THAT(result.judgement.findings, testing::IsEmpty());
    EXPECT_EQ(result.skip.cause, Skip::Cause::kTurnedAway);
  }
}

TEST(Trial, LeavesAStepThatRepeatsItsFinding) {
  const TrialResult result = require_success_of(400);
  ASSERT_TRUE(result.judgement.broke("infer.ok"));
  const ReproSteps repro = repro_steps(result.record, Wire::kRestJson, result.judgement.findings);
  EXPECT_TRUE(repro.complete);
  EXPECT_EQ(repro.steps.at(0).exchanges.at(0).expect.rule, "infer.ok");
  EXPECT_FALSE(repro_steps(result.record, Wire::kGrpcRaw, result.judgement.findings).complete);
}

}  // namespace
}  // namespace oipcheck
