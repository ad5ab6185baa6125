#include "harness/backends/worker_messages.h"

#include "backends/tensor/testing.h"
#include "fixtures/format/loader.h"
#include "fixtures/format/step_text.h"

namespace oipcheck::harness {
namespace {

using testing::ElementsAre;
using testing::FieldsAre;
using testing::Optional;
using testing::Pair;

constexpr const char* kNotUtf8 = "\xff\xfe";

template <typename T>
T after_the_trip(const T& value) {
  return std::get<T>(unpack_message(pack(WorkerMessage(value))));
}

// FieldsAre() must name every member, so a new one does not compile until these tests cover it.
TEST(WorkerMessages, AJobAnEventAndAnErrorArriveWhole) {
  EXPECT_THAT(unpack_job(pack(WorkerJob{"id", kNotUtf8, 3})), FieldsAre("id", kNotUtf8, 3));
  constexpr auto kSuspect = backends::HostEvent::Kind::kSuspect;
  EXPECT_THAT(after_the_trip(backends::HostEvent{kSuspect, "name", "text", {1, 1ULL << 40}}),
              FieldsAre(kSuspect, "name", "text", ElementsAre(1, 1ULL << 40)));
  EXPECT_EQ(after_the_trip(std::string()), "");
}

TEST(WorkerMessages, AFindingArrivesWhole) {
  using conformance::Severity;
  using conformance::Symptom;
  const conformance::Rule* rule = conformance::find_rule("backend.no-crash");
  const transport::Sent sent{"POST", "url", {{"name", "value"}}, kNotUtf8, 7};
  const conformance::TensorErrors errors{"y", 1, 2, 3, 0.5, {4},          5,        true,
                                         6,   7, 8, 9, 10,  std::nullopt, {11, 12}, {13, 14, 15, {16}}};
  const conformance::Finding finding{{1, 2},
                                     "message",
                                     rule,
                                     conformance::Severity::kWarning,
                                     conformance::Evidence{{"request"}, {"reply"}, sent, true},
                                     {{"[0]", "1", "2"}},
                                     "saved",
                                     conformance::Symptom::kTimeout,
                                     "detail",
                                     std::make_shared<const conformance::TensorErrors>(errors)};

  const conformance::Findings arrived = after_the_trip(CaseResult{.findings = {finding, {}}}).findings;
  const auto is_the_request = FieldsAre("POST", "url", ElementsAre(Pair("name", "value")), kNotUtf8, 7);
  const auto is_the_evidence =
      FieldsAre(ElementsAre("request"), ElementsAre("reply"), Optional(is_the_request), true);
  const auto are_the_errors =
      FieldsAre("y", 1, 2, 3, 0.5, ElementsAre(4), 5, true, 6, 7, 8, 9, 10, std::nullopt, errors.histogram,
                FieldsAre(13, 14, 15, ElementsAre(16)));
  EXPECT_THAT(arrived.at(0),
              FieldsAre(FieldsAre(1, 2), "message", rule, conformance::Severity::kWarning,
                        Optional(is_the_evidence), ElementsAre(FieldsAre("[0]", "1", "2")), "saved",
                        conformance::Symptom::kTimeout, "detail", testing::Pointee(are_the_errors)));
  EXPECT_EQ(arrived.at(1).rule, nullptr);
  EXPECT_FALSE(arrived.at(1).evidence);
}

TEST(WorkerMessages, AResultArrivesWhole) {
  Tensor tensor = int32_tensor("x", {1, 2}, {3, -4});
  tensor.parameters = {{"a", false}, {"b", std::int64_t{-1}}, {"c", UINT64_MAX}, {"d", 0.5}, {"e", kNotUtf8}};
  tensor.packed = true;
  const backends::CopyRecord copy{
      backends::CopyMethod{1}, backends::kPinned, {backends::MemoryType::kGpu, 1}, 8, 2};
  const fixtures::Case failure{.wires = {Wire::kGrpcRaw}, .steps = {{.advance = backends::Duration(9)}}};
  const CaseResult sent{"id",
                        "wire",
                        "file",
                        true,
                        {1, 2},
                        Verdict::kWarned,
                        {{}},
                        "reason",
                        conformance::Skip::Cause::kNoVerdict,
                        true,
                        "model",
                        {"key"},
                        {"caveat"},
                        conformance::RuleSet().set(conformance::kRules.size() - 1),
                        1.5,
                        {{tensor}, {}},
                        {{{{copy}, 3, 4}, {{}, 5, 6}}},
                        {failure}};

  // There are too many members for FieldsAre().
  const auto [id, wire, file, built_in, at, verdict, findings, reason, skip_cause, inferred, model,
              not_checked, caveats, checked_rules, seconds, outputs, device_calls, failures] =
      after_the_trip(sent);
  EXPECT_EQ(std::tie(id, wire, file, built_in, at, verdict, reason, skip_cause),
            std::tie(sent.id, sent.wire, sent.file, sent.built_in, sent.at, sent.verdict, sent.reason,
                     sent.skip_cause));
  EXPECT_EQ(std::tie(inferred, model, not_checked, caveats, checked_rules, seconds, outputs),
            std::tie(sent.inferred, sent.model, sent.not_checked, sent.caveats, sent.checked_rules,
                     sent.seconds, sent.outputs));
  EXPECT_EQ(findings.size(), 1);
  EXPECT_THAT(device_calls,
              ElementsAre(FieldsAre(FieldsAre(ElementsAre(copy), 3, 4), FieldsAre(ElementsAre(), 5, 6))));
  EXPECT_EQ(failures.at(0).wires, failure.wires);
  EXPECT_EQ(failures.at(0).steps.at(0).advance, backends::Duration(9));
}

TEST(WorkerMessages, EveryBuiltInStepIsSavedTheSameAfterTheTrip) {
  for (const fixtures::Case& scenario : fixtures::load_fixture_paths({}).cases) {
    SCOPED_TRACE(scenario.id);
    const Wire wire = scenario.wires.front();
    const RecentSteps arrived = after_the_trip(RecentSteps{2, wire, scenario.steps});
    ASSERT_THAT(arrived, FieldsAre(2, wire, testing::SizeIs(scenario.steps.size())));
    for (std::size_t i = 0; i < arrived.steps.size(); ++i) {
      // The name of a file in the text is a hash of its contents.
      EXPECT_EQ(fixtures::step_to_text(arrived.steps[i], wire).text,
                fixtures::step_to_text(scenario.steps[i], wire).text);
    }
  }
}

TEST(WorkerMessages, AMessageThatIsCutShortIsRefused) {
  const std::string whole = pack(WorkerMessage("error"));
  EXPECT_THROW(unpack_message(whole.substr(0, whole.size() - 1)), std::runtime_error);
  EXPECT_THROW(unpack_message(""), std::runtime_error);
}

}  // namespace
}  // namespace oipcheck::harness
