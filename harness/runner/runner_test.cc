#include "harness/runner/runner.h"

#include "backends/memory/device_wrapper.h"
#include "backends/memory/testing.h"
#include "fixtures/format/testing.h"
#include "harness/targets/embedded_target.h"

namespace oipcheck::harness {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

constexpr std::chrono::seconds kTimeout(60);

RunResult run_direct(std::span<const fixtures::Case> cases, std::unique_ptr<backends::Device> device,
                     const std::string& filter = "*") {
  const auto target = make_embedded_target(std::move(device), kTimeout);
  std::vector<Task> tasks = fixture_tasks(cases, *target);
  const Selection selection{{filter}, {Wire::kDirect}};
  std::erase_if(tasks, [&](const Task& task) { return !selection.includes(task.blank.id, task.wire); });
  return run_tasks(tasks);
}

std::vector<std::string> findings_of(const RunResult& run) {
  std::vector<std::string> messages;
  for (const CaseResult& result : run.cases) {
    for (const conformance::Finding& finding : result.findings) messages.push_back(finding.message);
  }
  return messages;
}

std::vector<std::string> findings_of(const std::string& case_keys) {
  const fixtures::Suite suite = fixtures::load_text("cases: [{name: c, " + case_keys + "}]");
  EXPECT_THAT(suite.diagnostics, testing::IsEmpty());
  return findings_of(run_direct(suite.cases, backends::make_simulated_device()));
}

class MemoryFixtures : public backends::DeviceTest {};
OIP_RUN_ON_EVERY_DEVICE(MemoryFixtures);

TEST_P(MemoryFixtures, Pass) {
  const RunResult run = run_direct(fixtures::load_fixture_paths({}).cases, std::move(device), "memory/*");
  EXPECT_THAT(findings_of(run), testing::IsEmpty());
  EXPECT_EQ(run.error, std::nullopt);
  EXPECT_GT(run.count(Verdict::kPassed), 100);
}

std::vector<fixtures::ExpectedTensor*> expected_tensors(fixtures::Case& scenario) {
  std::vector<fixtures::ExpectedTensor*> found;
  const auto add = [&](std::optional<std::vector<fixtures::ExpectedTensor>>& tensors) {
    if (!tensors) return;
    for (fixtures::ExpectedTensor& tensor : *tensors) found.push_back(&tensor);
  };
  for (fixtures::Step& step : scenario.steps) {
    for (fixtures::Exchange& exchange : step.exchanges) add(exchange.expect.outputs);
    for (fixtures::ExpectedState& state : step.expect.states) add(state.tensors);
  }
  return found;
}

// Flips a bit in the last element that has one, and returns that element's coordinates.
std::optional<Shape> flip_a_bit(Tensor& tensor) {
  std::optional<Shape> coordinates;
  std::size_t byte = 0;
  ElementCursor cursor(tensor);
  for (std::size_t position = 0; !cursor.done(); ++position) {
    if (cursor.next().empty()) continue;
    coordinates = coordinates_of(position, tensor.shape);
    byte = cursor.offset() - 1;
  }
  if (coordinates) tensor.bytes[byte] ^= 1;
  return coordinates;
}

TEST(BuiltInFixtures, EveryExpectedTensorIsReallyCompared) {
  const auto target = make_embedded_target(backends::make_simulated_device(), kTimeout);
  std::set<std::string> families;
  for (fixtures::Case& scenario : fixtures::load_fixture_paths({}).cases) {
    if (scenario.wires.front() != Wire::kDirect) continue;
    for (fixtures::ExpectedTensor* expected : expected_tensors(scenario)) {
      if (expected->tolerance) continue;
      const std::optional<Shape> element = flip_a_bit(expected->tensor);
      if (!element) continue;
      const RunResult run = run_tasks(std::vector{fixture_tasks({&scenario, 1}, *target).front()});
      if (run.cases[0].reason.find("ONNX Runtime") != std::string::npos) continue;
      ASSERT_THAT(findings_of(run), ElementsAre(HasSubstr(format_shape(*element) + "  expected ")))
          << scenario.id;
      EXPECT_EQ(run.cases[0].verdict, Verdict::kFailed);
      EXPECT_EQ(run.cases[0].findings[0].at, expected->at);
      flip_a_bit(expected->tensor);
      families.insert(scenario.id.substr(0, scenario.id.find('/')));
    }
  }
  EXPECT_THAT(families,
              ElementsAre("batching", "dtypes", "extensions", "memory", "models", "regressions", "state"));
}

class OneGpu final : public backends::DeviceWrapper {
 public:
  using backends::DeviceWrapper::DeviceWrapper;
  int gpu_count() const override { return 1; }
};

TEST(Runner, SkipsACaseThatNeedsMoreGpus) {
  const auto simulated = backends::make_simulated_device();
  const RunResult run = run_direct(fixtures::load_fixture_paths({}).cases,
                                   std::make_unique<OneGpu>(*simulated), "*a-second-gpu*");
  EXPECT_EQ(run.cases.at(0).verdict, Verdict::kSkipped);
  EXPECT_EQ(run.cases.at(0).reason, "needs 2 GPUs; this machine has 1");
}

TEST(Runner, ExpectationsOnTheEngineCanFail) {
  const std::string start =
      "infer: {model: accumulate, parameters: {sequence_id: 1, sequence_start: true},"
      " inputs: [{name: INPUT, datatype: INT32, shape: [1, 1], data: [5]}]}, ";
  EXPECT_THAT(findings_of(start + "expect: {batches: [[1, 1]], waited: 1ms}"),
              ElementsAre("batches: expected [[1,1]], got [[1]]", "waited: expected 1000us, got 0us"));
  EXPECT_THAT(findings_of(start + "expect: {copies: {inputs: [{from: cpu, to: cpu, count: 2, bytes: 9}], "
                                  "outputs: [{from: gpu, to: cpu, count: 1}]}}"),
              ElementsAre("copies of inputs from cpu to cpu: expected 2 (9 bytes), got 2 (8 bytes)",
                          "copies of outputs from cpu to cpu: expected 0, got 2 (8 bytes)",
                          "copies of outputs from gpu to cpu: expected 1, got 0 (0 bytes)"));
  EXPECT_THAT(findings_of(start + "expect: {state: [{sequence_id: 1, open: false}, {sequence_id: '1', "
                                  "tensors: []}, {sequence_id: 1, tensors: []}]}"),
              ElementsAre(HasSubstr("still open"), HasSubstr("not open"),
                          HasSubstr("state 'INPUT_STATE' (INT32 [1,1]) was not expected")));
  EXPECT_THAT(findings_of(start + "faults: [{fail: wait, of: outputs}]"),
              ElementsAre("a fault never struck: the outputs had no wait number 1"));
}

}  // namespace
}  // namespace oipcheck::harness
