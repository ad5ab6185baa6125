#include "conformance/probes/relation.h"

#include <gmock/gmock.h>

#include <random>

#include "transport/endpoint/testing.h"

namespace oipcheck::conformance {
namespace {

using testing::HasSubstr;
using testing::IsEmpty;

Tensor floats_named(std::string name, const std::vector<float>& values) {
  Tensor tensor{std::move(name), DataType::kFp32, {1, std::ssize(values)}};
  for (const float value : values) store(value, tensor.bytes);
  return tensor;
}

Tensor label(char value) { return {"label", DataType::kInt8, {1, 1}, {value}}; }

Answer answer_with(std::vector<Tensor> outputs, std::string owner = "") {
  return answer_in(std::move(owner), {.response = InferResponse{.outputs = std::move(outputs)}});
}

// Caller i has the scores {i, 100}.
Answers eight_callers() {
  Answers answers;
  for (int caller = 0; caller < 8; ++caller)
    answers.push_back(answer_with({floats_named("scores", {static_cast<float>(caller), 100})},
                                  fmt::format("caller-{}", caller)));
  return answers;
}

ProbeResult put_to_the_test(const Relation& relation) {
  transport::ScriptedEndpoint server({transport::http_reply(200, "")});
  const auto script = [&](ProbeContext& probe) { expect_relation(probe, relation); };
  return ProbeContext::run(script, "infer.isolated", Wire::kRestJson, ModelUnderTest(), server);
}

Experiment always(const Answers& answers) {
  return [answers](unsigned /*run*/) { return answers; };
}

TEST(Chance, IsThatOfDrawingOnlyFromTheVariedRuns) {
  // 24 choose 12 is 2,704,156.
  EXPECT_DOUBLE_EQ(chance_of(12, 12, 12), 1.0 / 2'704'156);
  EXPECT_DOUBLE_EQ(chance_of(2, 3, 1), 0.5);
}

TEST(Deviations, AllowMoreInABatchThanAlone) {
  const auto deviates = [](float score, Closeness closeness) {
    return !compare_answers({answer_with({floats_named("scores", {1})})},
                            {answer_with({floats_named("scores", {score})})}, closeness)
                .deviations.empty();
  };
  EXPECT_TRUE(deviates(1.0001F, Closeness::kLastBits));
  EXPECT_FALSE(deviates(1.0001F, Closeness::kRounding));
  EXPECT_TRUE(deviates(1.01F, Closeness::kRounding));
  EXPECT_FALSE(deviates(1.01F, Closeness::kBatch));
  EXPECT_TRUE(deviates(1.03F, Closeness::kBatch));
}

TEST(Deviations, SeeAnothersDataHoweverCloseItIs) {
  Answers crossed = eight_callers();
  crossed[2].outputs = crossed[3].outputs;
  const Deviation deviation =
      compare_answers(eight_callers(), crossed, Closeness::kBatch).deviations.at("scores");
  EXPECT_TRUE(deviation.is_a_mix_up);
  EXPECT_THAT(deviation.finding.message, HasSubstr("caller-2 got the outputs of caller-3"));
}

TEST(Deviations, LetALabelFollowScoresThatMove) {
  const Answers alone{answer_with({floats_named("scores", {0.501F, 0.499F}), label(0)})};
  const auto deviations_with = [&](const std::vector<float>& scores) {
    return compare_answers(alone, {answer_with({floats_named("scores", scores), label(1)})},
                           Closeness::kBatch)
        .deviations;
  };
  EXPECT_THAT(deviations_with({0.498F, 0.502F}), IsEmpty());
  EXPECT_EQ(deviations_with({0.501F, 0.499F}).size(), 1U);
}

TEST(Relation, BlamesASteadyOutputBesideANoisyOne) {
  char time = 0;
  const auto with_label = [&time](char value) -> Experiment {
    return [&time, value](unsigned /*run*/) {
      return Answers{answer_with({{"time", DataType::kInt8, {1}, {++time}}, label(value)})};
    };
  };
  EXPECT_THAT(put_to_the_test({"then", with_label(1), with_label(1)}).judgement.findings, IsEmpty());
  EXPECT_THAT(put_to_the_test({"then", with_label(1), with_label(2)}).judgement.findings.at(0).message,
              HasSubstr("then: label"));
}

TEST(Relation, BlamesNoNoiseAtAnyRate) {
  std::mt19937 random(1);
  for (const unsigned one_in : {2, 5, 20, 100}) {
    const Experiment noisy = [&](unsigned /*run*/) {
      return Answers{answer_with({label(random() % one_in == 0 ? 1 : 0)})};
    };
    for (int test = 0; test < 200; ++test)
      ASSERT_THAT(put_to_the_test({.usual = noisy, .varied = noisy, .rounds = 24}).judgement.findings,
                  IsEmpty());
  }
}

TEST(Relation, GoesOnUntilARareMixUpIsProved) {
  const auto one_in_twenty = [](unsigned run) {
    Answers answers = eight_callers();
    if (run % 20 == 19) std::swap(answers[0].outputs, answers[1].outputs);
    return answers;
  };
  const ProbeResult result =
      put_to_the_test({"together", always(eight_callers()), one_in_twenty, Closeness::kBatch, 24});
  EXPECT_THAT(result.judgement.findings.at(0).message, testing::ContainsRegex("in 3 of 6[0-9] tries"));
}

TEST(Relation, LeavesASingleDeviationOpenAndDoesNotPass) {
  const auto once = [](unsigned run) { return Answers{answer_with({label(run == 0 ? 1 : 0)})}; };
  const ProbeResult result = put_to_the_test({"then", always({answer_with({label(0)})}), once});
  EXPECT_THAT(result.judgement.findings, IsEmpty());
  EXPECT_THAT(result.skip.reason, HasSubstr("too seldom"));
}

}  // namespace
}  // namespace oipcheck::conformance
