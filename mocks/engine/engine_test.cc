#include <thread>

#include "backends/memory/recycling_device.h"
#include "backends/memory/testing.h"
#include "backends/runtimes/builtin_models.h"
#include "backends/tensor/testing.h"
#include "mocks/engine/admission.h"
#include "mocks/engine/batch_policy.h"
#include "mocks/engine/engine_slot.h"
#include "mocks/engine/execution.h"

// The fixtures cover what a client can see of the engine; these cover the rest.
namespace oipcheck::mocks {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;

BatchChoice choose(std::initializer_list<std::int64_t> rows, const backends::BatchPolicy& policy,
                   Instant now) {
  std::vector<Candidate> queue;
  for (const std::int64_t count : rows) queue.push_back({.rows = count, .arrival = 10us});
  return choose_batch(queue, policy, now);
}

TEST(BatchPolicy, TakesTheLargestPreferredSizeThatIsReachedExactly) {
  const backends::BatchPolicy policy{.max_rows = 8, .preferred_rows = {2, 4}, .max_delay = 100us};
  EXPECT_EQ(choose({1, 1, 1}, policy, 10us).count, 2);
  EXPECT_EQ(choose({1, 1, 2, 1}, policy, 10us).count, 3);
  EXPECT_EQ(choose({3, 3}, policy, 10us).count, 1);
}

TEST(BatchPolicy, WaitsUntilTheOldestRequestIsDue) {
  const backends::BatchPolicy policy{.max_rows = 8, .preferred_rows = {4}, .max_delay = 100us};
  EXPECT_EQ(choose({1, 2}, policy, 109us).count, 0);
  EXPECT_EQ(choose({1, 2}, policy, 109us).wake_at, 110us);
  EXPECT_EQ(choose({1, 2}, policy, 110us).count, 2);
}

TEST(BatchPolicy, PastTheDelayAllThatFitsGoes) {
  EXPECT_EQ(choose({2, 2, 3, 2}, {.max_rows = 8, .preferred_rows = {4}, .max_delay = 100us}, 110us).count, 3);
}

const backends::ModelSpec& builtin(std::string_view name) {
  return *find_named(backends::builtin_models(), name);
}

InferRequest add_request(std::int32_t value) {
  return {.model = "add_sub",
          .inputs = {int32_tensor("INPUT0", {1, 1}, {value}), int32_tensor("INPUT1", {1, 1}, {1})}};
}

TEST(Admission, ChecksSequenceParametersOnAnyModel) {
  const std::vector<Parameters> illegal{{{"sequence_id", std::int64_t{-1}}},
                                        {{"sequence_id", 1.5}},
                                        {{"sequence_id", std::string(129, 'x')}},
                                        {{"sequence_start", std::int64_t{1}}}};
  InferRequest request = add_request(1);
  for (const Parameters& parameters : illegal) {
    request.parameters = parameters;
    EXPECT_THAT(admit(builtin("add_sub"), request), FailsWith("must be"));
  }
  request.parameters = {{"sequence_id", std::string(128, 'x')}, {"sequence_end", true}};
  EXPECT_THAT(admit(builtin("add_sub"), request), IsOk());
}

class ScriptedModel final : public backends::Model {
 public:
  explicit ScriptedModel(std::function<void(backends::ModelRequest)> script) : script_(std::move(script)) {}
  void execute(std::vector<backends::ModelRequest> batch) override {
    for (backends::ModelRequest& request : batch) script_(std::move(request));
  }

 private:
  std::function<void(backends::ModelRequest)> script_;
};

// The answers to a batch of two, as seen by their callers.
std::vector<Status> run_script(backends::Device& device,
                               const std::function<void(backends::ModelRequest)>& script) {
  std::vector<Status> answers;
  std::vector<Job> jobs;
  for (const char* id : {"first", "second"}) {
    Job& job = jobs.emplace_back(*admit(builtin("add_sub"), add_request(1)));
    job.request.id = id;
    job.done = [&](const Result<InferResponse>& response) { answers.push_back(response.status()); };
  }
  backends::PinnedPool pool(device, 0);
  ScriptedModel model(script);
  const backends::ModelResources resources{device, device, device, pool};
  const auto answered = std::make_shared<std::promise<void>>();
  const auto execution = execute_batch(builtin("add_sub"), model, resources, std::move(jobs),
                                       {.on_answered = [answered] { answered->set_value(); }});
  answered->get_future().wait();
  return answers;
}

TEST(Execution, AModelMayAnswerLaterFromAnotherThread) {
  std::vector<backends::ModelRequest> held;
  std::jthread answering;
  const auto answers = run_script(*backends::make_simulated_device(), [&](backends::ModelRequest request) {
    held.push_back(std::move(request));
    if (held.size() < 2) return;
    answering = std::jthread([&] {
      held[1].respond(unavailable("later"), true);
      held[0].respond(backends::ModelResponse(), true);
    });
  });
  EXPECT_THAT(answers, ElementsAre(FailsWith("later"), IsOk()));
}

TEST(Execution, AnExceptionFailsOnlyTheUnansweredRequests) {
  const auto answers =
      run_script(*backends::make_simulated_device(), [](const backends::ModelRequest& request) {
        if (request.id == "second") throw std::runtime_error("boom");
        request.respond(backends::ModelResponse(), true);
      });
  EXPECT_THAT(answers, ElementsAre(IsOk(), FailsWith("the model failed: boom")));
}

TEST(Execution, AModelMustKeepToItsConfiguration) {
  const auto device = backends::make_simulated_device();
  const auto answers = run_script(*device, [&](const backends::ModelRequest& request) {
    backends::ModelResponse response;
    response.outputs.push_back(
        *backends::place(*device, int32_tensor("OUTPUT0", {2, 1}, {1, 2}), backends::kCpu));
    if (request.id == "second") request.respond(backends::ModelResponse(), false);
    request.respond(std::move(response), true);
  });
  EXPECT_THAT(answers, ElementsAre(FailsWith("as INT32 [2,1], but its configuration says INT32 [1,-1]"),
                                   FailsWith("several responses")));
}

struct RealTimeEngine {
  explicit RealTimeEngine(backends::Duration queue_delay) {
    std::vector<backends::ModelSpec> models = backends::builtin_models();
    find_named(models, "add_sub")->batching->max_delay = queue_delay;
    slot.replace(
        std::make_unique<Engine>(EngineOptions{.models = models, .clock = clock, .device = *device}));
  }

  std::future<Result<InferResponse>> infer(InferRequest request) const {
    auto [done, answer] = awaited_callback();
    slot.infer(std::move(request), std::move(done));
    return std::move(answer);
  }

  SystemClock clock;
  std::unique_ptr<backends::Device> device = backends::make_simulated_device();
  EngineSlot slot;
};

TEST(Engine, TheSystemClockEndsAQueueDelay) {
  const RealTimeEngine engine(2ms);
  EXPECT_THAT(engine.infer(add_request(1)).get(), IsOk());
  EXPECT_GE(engine.clock.now(), 2ms);
}

TEST(Engine, StoppingAnswersWaitingRequests) {
  RealTimeEngine engine(1h);
  auto waiting = engine.infer(add_request(1));
  engine.slot.replace(nullptr);
  EXPECT_THAT(waiting.get(), FailsWith("stopping"));
  EXPECT_THAT(engine.infer(add_request(1)).get(), FailsWith("not serving"));
}

TEST(Engine, ConcurrentCallersGetTheirOwnAnswers) {
  const RealTimeEngine engine(0us);
  std::vector<std::jthread> callers;
  // Twice as many sequences as slots, so some wait in the backlog.
  for (std::int32_t caller = 1; caller <= 16; ++caller) {
    callers.emplace_back([&engine, caller] {
      for (std::int32_t step = 1; step <= 10; ++step) {
        const Parameters parameters{{"sequence_id", std::int64_t{caller}},
                                    {"sequence_start", step == 1},
                                    {"sequence_end", step == 10}};
        auto sum = engine.infer(add_request(caller * step));
        auto total = engine.infer({.model = "accumulate",
                                   .parameters = parameters,
                                   .inputs = {int32_tensor("INPUT", {1, 1}, {caller})}});
        EXPECT_EQ(sum.get()->outputs.at(0), int32_tensor("OUTPUT0", {1, 1}, {caller * step + 1}));
        EXPECT_EQ(total.get()->outputs.at(0), int32_tensor("OUTPUT", {1, 1}, {caller * step}));
      }
    });
  }
}

TEST(Engine, InTheSteadyStateARequestOnAGpuMakesNoStream) {
  if (!OIPCHECK_HAS_CUDA) GTEST_SKIP() << "this build has no CUDA device";
  const auto cuda = *backends::make_stand_in_device();
  backends::RecyclingDevice device(*cuda);
  SystemClock clock;
  const auto place_on_the_gpu = [](Job& job) { job.memory = {{{{backends::kGpu}}}, {backends::kGpu}}; };
  Engine engine({.models = {builtin("add_sub")},
                 .clock = clock,
                 .device = device,
                 .hooks = {.on_arrival = place_on_the_gpu}});
  const auto infer = [&] {
    auto [done, answer] = awaited_callback();
    engine.infer(add_request(4), std::move(done));
    EXPECT_EQ(answer.get()->outputs.at(0), int32_tensor("OUTPUT0", {1, 1}, {5}));
    while (!engine.is_idle()) std::this_thread::yield();
  };
  infer();
  const backends::CudaCallLog log;
  infer();
  std::map<std::string, int> counts;
  for (const std::string& call : log.calls) ++counts[call];
  // Two inputs go up to the GPU and two outputs come down, with one wait for each direction. In between, the
  // model takes the inputs to the CPU and puts the outputs back, with one wait for each of those.
  EXPECT_THAT(counts,
              ElementsAre(testing::Pair("cudaMemcpyAsync", 8), testing::Pair("cudaStreamSynchronize", 4)));
}

TEST(Engine, EchoRefusesAnOutputThatItWasNotGiven) {
  const RealTimeEngine engine(0us);
  const auto response =
      engine.infer({.model = "echo", .inputs = {int32_tensor("x", {1}, {1})}, .outputs = {{"y"}}}).get();
  EXPECT_THAT(response, FailsWith("no output 'y'"));
  EXPECT_EQ(response.status().code(), Code::kInvalidArgument);
}

}  // namespace
}  // namespace oipcheck::mocks
