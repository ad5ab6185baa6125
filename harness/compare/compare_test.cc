#include "backends/tensor/testing.h"
#include "conformance/checks/compare_tensors.h"
#include "fixtures/format/testing.h"
#include "harness/compare/judge_reply.h"
#include "harness/compare/judge_stream.h"

namespace oipcheck::harness {
namespace {

using enum DataType;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

std::vector<std::string> messages(const conformance::Findings& findings) {
  std::vector<std::string> texts;
  for (const conformance::Finding& finding : findings) texts.push_back(finding.message);
  return texts;
}

std::vector<std::string> compare(const Tensor& expected, const std::vector<Tensor>& actual,
                                 std::optional<fixtures::Tolerance> tolerance = {}) {
  return messages(conformance::compare_tensors(std::vector{fixtures::ExpectedTensor{{}, expected, tolerance}},
                                               actual, "output", {}));
}

bool accepts(DataType datatype, std::string_view expected, std::string_view actual,
             std::optional<fixtures::Tolerance> tolerance) {
  return compare({"y", datatype, {1}, hex(expected)}, {{"y", datatype, {1}, hex(actual)}}, tolerance).empty();
}

TEST(CompareTensors, ShowsEachElementThatDiffers) {
  EXPECT_THAT(compare(int32_tensor("SUM", {1, 2}, {11, 22}), {int32_tensor("SUM", {1, 2}, {11, 0})}),
              ElementsAre("SUM  INT32 [1,2]: 1 of 2 elements differs\n"
                          "     [0,1]  expected 22 (16 00 00 00)  got 0 (00 00 00 00)"));
  EXPECT_THAT(compare({"y", kUint8, {20}, std::string(20, 1)}, {{"y", kUint8, {20}, std::string(20, 2)}}),
              ElementsAre(testing::EndsWith("and 12 more")));
}

TEST(CompareTensors, TheSameBytesDoNotExcuseNameDatatypeOrShape) {
  const Tensor expected = int32_tensor("y", {2}, {1, 2});
  EXPECT_THAT(compare(expected, {int32_tensor("y", {2, 1}, {1, 2})}),
              ElementsAre("y  expected INT32 [2]  got INT32 [2,1]"));
  EXPECT_THAT(compare(expected, {{"y", kUint32, {2}, expected.bytes}}),
              ElementsAre("y  expected INT32 [2]  got UINT32 [2]"));
  EXPECT_THAT(compare(expected, {int32_tensor("Y", {2}, {1, 2})}),
              ElementsAre("output 'y' is missing", "output 'Y' (INT32 [2]) was not expected"));
  EXPECT_THAT(compare(expected, {expected, expected}), ElementsAre("output 'y' came more than once"));
}

TEST(CompareTensors, ExactMeansEveryBit) {
  EXPECT_FALSE(accepts(kFp32, "00000000", "00000080", std::nullopt));
  EXPECT_FALSE(accepts(kFp32, "0000c07f", "0100c07f", std::nullopt));
  EXPECT_TRUE(accepts(kFp32, "0100c07f", "0100c07f", std::nullopt));
}

TEST(CompareTensors, ToleranceHasSharpEdges) {
  // FP16: 4000 is 2, 4100 is 2.5, 4101 is 2.502.
  EXPECT_TRUE(accepts(kFp16, "0040", "0041", fixtures::Tolerance{.abs = 0.5}));
  EXPECT_FALSE(accepts(kFp16, "0040", "0141", fixtures::Tolerance{.abs = 0.5}));
  EXPECT_TRUE(accepts(kFp16, "0040", "0041", fixtures::Tolerance{.abs = 0.25, .rel = 0.125}));
  EXPECT_FALSE(accepts(kFp16, "0040", "0041", fixtures::Tolerance{.rel = 0.21}));
  EXPECT_TRUE(accepts(kFp64, "0100000000000080", "0100000000000000", fixtures::Tolerance{.ulp = 2}));
  EXPECT_FALSE(accepts(kFp64, "0100000000000080", "0100000000000000", fixtures::Tolerance{.ulp = 1}));
  EXPECT_TRUE(accepts(kInt8, "ff", "01", fixtures::Tolerance{.abs = 2}));
  EXPECT_FALSE(accepts(kUint64, "ffffffffffffffff", "fdffffffffffffff", fixtures::Tolerance{.abs = 1}));
  EXPECT_FALSE(accepts(kInt64, "0000000000000080", "ffffffffffffff7f", fixtures::Tolerance{.abs = 1}));
}

TEST(CompareTensors, NoToleranceReachesNanOrInfinity) {
  const fixtures::Tolerance vast{.abs = 1e300, .rel = 1e300, .ulp = 100'000};
  EXPECT_FALSE(accepts(kFp16, "ff7b", "007c", vast));
  EXPECT_FALSE(accepts(kFp16, "007c", "00fc", vast));
  EXPECT_FALSE(accepts(kFp16, "003c", "007e", vast));
  EXPECT_TRUE(accepts(kFp16, "007e", "01fe", fixtures::Tolerance()));
}

std::vector<std::string> judge(const std::string& step, transport::Reply reply) {
  reply.asked.transport = Transport::kRest;
  const fixtures::Suite suite = fixtures::load_text("cases: [{name: c, " + step + "}]");
  EXPECT_THAT(suite.diagnostics, IsEmpty());
  return messages(judge_reply(suite.cases.at(0).steps.at(0).exchanges.at(0), reply));
}

std::vector<std::string> judge_infer(const std::string& expect, const transport::Reply& reply) {
  return judge("infer: {model: m, inputs: []}, expect: " + expect, reply);
}

transport::Reply success(InferResponse response = {}) {
  return {.status = 200, .response = std::move(response)};
}
transport::Reply refusal() { return {transport::Outcome::kRefusal, "no \x1b such", Code::kNotFound, 404}; }

TEST(JudgeReply, OnlyTheServersOwnRefusalIsAnError) {
  EXPECT_THAT(judge_infer("{error: true}", refusal()), IsEmpty());
  for (const transport::Outcome outcome :
       {transport::Outcome::kSuccess, transport::Outcome::kOtherStatus, transport::Outcome::kGarbled,
        transport::Outcome::kTimeout, transport::Outcome::kDropped, transport::Outcome::kUnreachable}) {
    EXPECT_THAT(judge_infer("{error: true}", {outcome}), testing::SizeIs(1));
  }
  EXPECT_THAT(judge_infer("{error: false}", refusal()),
              ElementsAre("expected success, got HTTP 404: no \\x1b such"));
}

TEST(JudgeReply, ChecksAnErrorsClassAndText) {
  EXPECT_THAT(judge_infer("{error: {class: not_found, contains: such}}", refusal()), IsEmpty());
  EXPECT_THAT(judge_infer("{error: {class: internal, contains: other}}", refusal()),
              ElementsAre(HasSubstr("class internal"), HasSubstr("says 'other'")));
}

TEST(JudgeReply, ChecksTheEnvelope) {
  const std::string expect = "{id: a, version: '2', parameters: {p: 1}}";
  EXPECT_THAT(
      judge_infer(
          expect,
          success({.version = "2", .id = "a", .parameters = {{"p", std::int64_t{1}}, {"extra", true}}})),
      IsEmpty());
  EXPECT_THAT(judge_infer(expect, success({.parameters = {{"p", std::string("1")}}})),
              ElementsAre("id: expected 'a', got ''", "version: expected '2', got ''",
                          "parameter 'p': expected 1, got '1'"));
}

TEST(JudgeReply, JsonHasOneKindOfNumber) {
  const transport::Reply one = success({.parameters = {{"p", std::int64_t{1}}}});
  EXPECT_THAT(judge_infer("{parameters: {p: 1.0}}", one), IsEmpty());
  EXPECT_THAT(judge_infer("{parameters: {p: 1.5}}", one), testing::SizeIs(1));
}

TEST(JudgeReply, ARequestWithNoExpectationStillNeedsAValidAnswer) {
  const std::string step = "infer: {model: m, id: mine, inputs: [], outputs: [y]}";
  EXPECT_THAT(judge(step, {.status = 200, .response = invalid_argument("junk")}),
              ElementsAre(HasSubstr("not a valid inference response: junk")));
}

TEST(JudgeReply, AnyOfNeedsOneAlternative) {
  const std::string expect = "{any_of: [{id: a}, {error: true}]}";
  EXPECT_THAT(judge_infer(expect, success({.id = "a"})), IsEmpty());
  EXPECT_THAT(judge_infer(expect, refusal()), IsEmpty());
  EXPECT_THAT(judge_infer(expect, success({.id = "b"})),
              ElementsAre(HasSubstr("alternative 1 of 2: id"), HasSubstr("alternative 2 of 2")));
}

TEST(JudgeReply, RawStepsPinStatusHeadersAndBytes) {
  const transport::Reply reply{
      .status = 200, .headers = {{"inference-header-content-length", "2"}}, .body = "{}ab"};
  EXPECT_THAT(judge("rest: {path: /}, expect: {headers: {Inference-Header-Content-Length: 2}, body: '{}ab', "
                    "binary: '6162'}",
                    reply),
              IsEmpty());
  EXPECT_THAT(judge("rest: {path: /}, expect: {status: 400}", reply),
              ElementsAre("expected HTTP 400, got success"));
  EXPECT_THAT(judge("rest: {path: /}, expect: {headers: {A: ''}, body: '{}abc', binary: '6163'}", reply),
              ElementsAre("header A: expected '', got none", HasSubstr("the body differs from byte 4"),
                          HasSubstr("the binary data differs from byte 1")));
}

TEST(JudgePace, AResponseWithNoOutputsEndsNoWait) {
  using namespace std::chrono_literals;
  std::vector<transport::Reply> replies(4, {.response = InferResponse()});
  for (int turn = 0; turn < 4; ++turn) replies[turn].arrival = turn * 300ms;
  for (const int turn : {1, 3}) replies[turn].response->outputs = {{"text", kBytes, {0}}};
  fixtures::Exchange exchange;
  exchange.of_the_stream.first_within = 200ms;
  exchange.of_the_stream.next_within = 400ms;
  EXPECT_THAT(messages(judge_pace(exchange, replies)),
              ElementsAre(HasSubstr("took 300 ms"), HasSubstr("took 600 ms")));
}

}  // namespace
}  // namespace oipcheck::harness
