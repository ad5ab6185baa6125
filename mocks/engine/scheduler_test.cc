#include "mocks/engine/scheduler.h"

#include <deque>

#include "backends/memory/simulated_device.h"
#include "backends/runtimes/builtin_models.h"
#include "backends/tensor/testing.h"
#include "mocks/engine/admission.h"
#include "mocks/engine/engine_slot.h"

namespace oipcheck::mocks {
namespace {

using namespace std::chrono_literals;
using Answer = std::future<Result<InferResponse>>;

// Where models leave their requests, for the test to answer when it likes.
class Inbox {
 public:
  void add(backends::ModelRequest request) {
    const std::scoped_lock lock(mutex_);
    requests_.push_back(std::move(request));
    on_request_.notify_all();
  }

  // Waits for the next one.
  backends::ModelRequest take() {
    std::unique_lock lock(mutex_);
    on_request_.wait(lock, [this] { return !requests_.empty(); });
    backends::ModelRequest request = std::move(requests_.front());
    requests_.pop_front();
    return request;
  }

 private:
  std::mutex mutex_;
  std::condition_variable on_request_;
  std::deque<backends::ModelRequest> requests_;
};

class CallbackModel final : public backends::Model {
 public:
  using Callback = std::function<void(backends::ModelRequest)>;

  explicit CallbackModel(Callback callback) : callback_(std::move(callback)) {}

  void execute(std::vector<backends::ModelRequest> batch) override {
    for (backends::ModelRequest& request : batch) callback_(std::move(request));
  }

 private:
  Callback callback_;
};

void succeed(const backends::ModelRequest& request) { request.respond(backends::ModelResponse(), true); }

// Its batches are of one request, and start at once.
backends::ModelSpec plain_spec(std::string name = "plain") {
  return {.name = std::move(name), .backend = "echo", .max_batch_size = 4};
}

// Its batches wait to have four requests.
backends::ModelSpec delaying_spec(backends::Duration delay) {
  backends::ModelSpec spec = plain_spec("delaying");
  spec.batching = backends::BatchPolicy{.max_rows = 4, .max_delay = delay};
  return spec;
}

backends::ModelSpec one_slot_spec() {
  backends::ModelSpec spec = plain_spec();
  spec.batching = backends::BatchPolicy();
  spec.sequence = backends::SequenceSpec{.slots = 1, .max_idle = 1h};
  return spec;
}

InferRequest request_with_id(std::string id, std::string model = "plain") {
  return {.model = std::move(model), .id = std::move(id), .inputs = {int32_tensor("x", {1, 1}, {1})}};
}

InferRequest sequence_request(std::int64_t sequence, bool start) {
  InferRequest request = request_with_id(std::to_string(sequence));
  request.parameters = {{"sequence_id", sequence}, {"sequence_start", start}};
  return request;
}

void send_to(Scheduler& scheduler, InferRequest request, const InferCallback& done,
             std::stop_token cancellation) {
  Job job = *admit(scheduler.spec(), std::move(request));
  job.done = done;
  job.cancellation = std::move(cancellation);
  if (const Status status = scheduler.enqueue(job); !status.ok()) done(status);
}

Answer send_to(Scheduler& scheduler, InferRequest request, std::stop_token cancellation = {}) {
  auto [done, answer] = awaited_callback();
  send_to(scheduler, std::move(request), done, std::move(cancellation));
  return std::move(answer);
}

class SchedulerTest : public testing::Test {
 protected:
  Scheduler make(backends::ModelSpec spec, const CallbackModel::Callback& callback, int instance_count = 1) {
    spec.instances.resize(instance_count);
    std::vector<std::unique_ptr<ModelInstance>> instances(instance_count);
    for (auto& instance : instances) {
      const auto loop = std::make_shared<InstanceLoop>(clock, spec.name);
      const backends::ModelResources resources{
          .device = *device, .input_device = *device, .output_device = *device, .pool = pool, .thread = loop};
      instance = std::make_unique<ModelInstance>(std::make_unique<CallbackModel>(callback), resources, loop);
    }
    return {std::move(spec), std::move(instances), clock, hooks, limits};
  }

  // A model that answers each request with what `step` says to it, as an ensemble of one step would.
  Scheduler make_delegating(Scheduler& step) {
    const auto pass_on = [&step](const backends::ModelRequest& request) {
      const auto done = [request](const Result<InferResponse>& response) {
        if (response.ok()) {
          succeed(request);
        } else {
          request.respond(response.status(), true);
        }
      };
      request.release(backends::Release::kForGood);
      send_to(step, request_with_id(request.id), done, request.cancellation);
    };
    return make(plain_spec("outer"), pass_on);
  }

  SimulatedClock clock;
  std::unique_ptr<backends::Device> device = backends::make_simulated_device();
  backends::PinnedPool pool{*device, 0};
  EngineHooks hooks;
  EngineLimits limits;
  Inbox inbox;
  CallbackModel::Callback to_inbox = [this](backends::ModelRequest request) {
    inbox.add(std::move(request));
  };
  std::stop_source cancellation;
};

TEST_F(SchedulerTest, InstancesRunAtOnce) {
  Scheduler scheduler = make(plain_spec(), to_inbox, 2);
  Answer first = send_to(scheduler, request_with_id("first"));
  const backends::ModelRequest slow = inbox.take();
  Answer second = send_to(scheduler, request_with_id("second"));
  succeed(inbox.take());
  EXPECT_THAT(second.get(), IsOk());
  succeed(slow);
  EXPECT_THAT(first.get(), IsOk());
}

TEST_F(SchedulerTest, ACancelledRequestIsAnsweredWhileTheInstanceAwaitsItsModel) {
  limits.waiting_requests = 1;
  Scheduler scheduler = make(plain_spec(), to_inbox);
  send_to(scheduler, request_with_id("running"));
  const backends::ModelRequest running = inbox.take();
  Answer cancelled = send_to(scheduler, request_with_id("cancelled"), cancellation.get_token());
  cancellation.request_stop();
  EXPECT_THAT(cancelled.get(), FailsWith("cancelled"));
  EXPECT_EQ(scheduler.statistics().failures.count, 1);

  // Its place in the queue is free again.
  send_to(scheduler, request_with_id("next"));
  succeed(running);
  const backends::ModelRequest next = inbox.take();
  EXPECT_EQ(next.id, "next");
  succeed(next);
}

TEST_F(SchedulerTest, ARequestThatIsCancelledBeforeItArrivesNeverRuns) {
  Scheduler scheduler = make(plain_spec(), succeed);
  cancellation.request_stop();
  EXPECT_THAT(send_to(scheduler, request_with_id("a"), cancellation.get_token()).get(),
              FailsWith("cancelled"));
}

TEST_F(SchedulerTest, ARunningRequestIsLeftToItsModel) {
  Scheduler scheduler = make(plain_spec(), to_inbox);
  Answer answer = send_to(scheduler, request_with_id("a"), cancellation.get_token());
  const backends::ModelRequest running = inbox.take();
  cancellation.request_stop();
  EXPECT_TRUE(running.cancellation.stop_requested());
  succeed(running);
  EXPECT_THAT(answer.get(), IsOk());
}

TEST_F(SchedulerTest, ACancelledStepEndsItsSequenceAndFreesTheSlot) {
  Scheduler scheduler = make(one_slot_spec(), succeed);
  EXPECT_THAT(send_to(scheduler, sequence_request(1, true)).get(), IsOk());
  scheduler.hold();
  Answer cancelled = send_to(scheduler, sequence_request(1, false), cancellation.get_token());
  Answer later = send_to(scheduler, sequence_request(1, false));
  Answer other = send_to(scheduler, sequence_request(2, true));
  cancellation.request_stop();
  scheduler.release();
  EXPECT_THAT(cancelled.get(), FailsWith("cancelled"));
  EXPECT_THAT(later.get(), FailsWith("cancelled"));
  EXPECT_THAT(other.get(), IsOk());
  EXPECT_EQ(clock.now(), 0s) << "the other sequence has not had to wait for an expiry";
  EXPECT_THAT(send_to(scheduler, sequence_request(1, false)).get(), FailsWith("not open"));
}

TEST_F(SchedulerTest, TheStepsOfASequenceNeverOverlap) {
  // The other instance is free.
  Scheduler scheduler = make(one_slot_spec(), to_inbox, 2);
  scheduler.hold();
  send_to(scheduler, sequence_request(1, true));
  send_to(scheduler, sequence_request(1, false));
  scheduler.release();
  EXPECT_EQ(scheduler.statistics().batches_by_rows[1].count, 1);
  succeed(inbox.take());
  succeed(inbox.take());
}

TEST_F(SchedulerTest, TheClockStandsStillWhileAModelHoldsIt) {
  Scheduler computing = make(plain_spec(), to_inbox);
  std::shared_ptr<void> hold = InstanceLoop(clock, "plain").hold_clock();
  Scheduler delaying = make(delaying_spec(5s), succeed);
  send_to(computing, request_with_id("slow"));
  const backends::ModelRequest slow = inbox.take();
  Answer delayed = send_to(delaying, request_with_id("delayed"));
  // This returns once the scheduler has chosen to wait.
  delaying.release();
  EXPECT_EQ(clock.now(), 0s);
  succeed(slow);
  hold.reset();
  EXPECT_THAT(delayed.get(), IsOk());
  EXPECT_EQ(clock.now(), 5s);
}

TEST_F(SchedulerTest, ADelegatingModelsRequestsShareABatchOfItsStep) {
  Scheduler step = make(delaying_spec(5s), succeed);
  Scheduler outer = make_delegating(step);
  auto no_jump = clock.begin_activity();
  outer.hold();
  Answer first = send_to(outer, request_with_id("first"));
  Answer second = send_to(outer, request_with_id("second"));
  outer.release();
  no_jump.reset();
  EXPECT_THAT(first.get(), IsOk());
  EXPECT_THAT(second.get(), IsOk());
  EXPECT_EQ(clock.now(), 5s);
  EXPECT_EQ(step.statistics().batches_by_rows[2].count, 1);
}

TEST_F(SchedulerTest, ACancellationReachesTheStepOfADelegatingModel) {
  const auto no_jump = clock.begin_activity();
  Scheduler step = make(delaying_spec(5s), succeed);
  Scheduler outer = make_delegating(step);
  Answer answer = send_to(outer, request_with_id("a"), cancellation.get_token());
  outer.release();
  cancellation.request_stop();
  EXPECT_THAT(answer.get(), FailsWith("cancelled"));
  EXPECT_EQ(step.statistics().failures.count, 1);
}

TEST_F(SchedulerTest, CancellingRacesSafelyWithRunning) {
  Scheduler scheduler = make(plain_spec(), succeed, 2);
  constexpr int kRounds = 500;
  for (int round = 0; round < kRounds; ++round) {
    std::stop_source source;
    Answer answer = send_to(scheduler, request_with_id("a"), source.get_token());
    source.request_stop();
    answer.wait();
  }
  const VersionStatistics statistics = scheduler.statistics();
  EXPECT_EQ(statistics.successes.count + statistics.failures.count, kRounds);
}

TEST_F(SchedulerTest, OneModelsDelayDoesNotTimeOutTheRequestOfAnother) {
  backends::ModelSpec impatient = plain_spec("impatient");
  impatient.queue.default_policy.timeout = 1s;
  Engine engine({{delaying_spec(5s), impatient}, clock, *device});
  engine.hold();
  std::vector<Answer> answers;
  for (const char* model : {"delaying", "impatient"}) {
    auto [done, answer] = awaited_callback();
    engine.infer(request_with_id("a", model), done);
    answers.push_back(std::move(answer));
  }
  engine.release();
  EXPECT_EQ(clock.now(), 5s);
  for (Answer& answer : answers) EXPECT_THAT(answer.get(), IsOk());
}

}  // namespace
}  // namespace oipcheck::mocks
