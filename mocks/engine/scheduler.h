#pragma once

// A scheduler serves one version of a model. It holds the requests that wait for it, the batcher that groups
// them, and the instances that run the batches. The engine owns it. It is thread-safe. It has no thread of
// its own. Whatever happens wakes the instances, and each that is free then asks the batcher for work. So a
// queued job is answered on an instance's thread, with none of the engine's locks held, and its callback may
// send another request.

#include <condition_variable>

#include "mocks/engine/batcher.h"
#include "mocks/engine/engine_hooks.h"
#include "mocks/engine/model_instance.h"
#include "mocks/engine/response_cache.h"
#include "mocks/engine/statistics.h"

namespace oipcheck::mocks {

class Scheduler {
 public:
  // There is an instance for each of the spec's, and they run at once. The clock and the hooks must outlive
  // the scheduler.
  Scheduler(backends::ModelSpec spec, std::vector<std::unique_ptr<ModelInstance>> instances, Clock& clock,
            const EngineHooks& hooks, const EngineLimits& limits);
  // Stops, and waits for the running batches.
  ~Scheduler();

  const backends::ModelSpec& spec() const { return *spec_; }
  const std::shared_ptr<const backends::ModelSpec>& shared_spec() const { return spec_; }
  VersionStatistics statistics() const;

  // Returns the response that the model's cache has for the job. If it has none, it will keep the job's.
  std::optional<InferResponse> answer_from_cache(Job& job);
  // Takes the job unless it returns an error. It does not call the job's callbacks.
  Status enqueue(Job& job);

  // Between these two, jobs are queued but none runs. release() returns once an instance has found no more to
  // start.
  void hold();
  void release();
  // Returns once every job has been answered.
  void wait_until_idle();
  bool is_idle() const;
  // From now on, no job waits out a delay in the queue.
  void hurry();
  // From now on, no model waits out a delay of its own, such as a stub's.
  void skip_model_delays();

  // Runs the waiting jobs without waiting out any delay, and returns once they are answered. No job may
  // follow.
  void retire();
  // Fails the waiting jobs, on this thread, and refuses later ones. Running batches end as soon as they can.
  void stop();

  void reset_model();
  void clear_cache() { cache_.clear(); }
  std::shared_ptr<SequenceState> state_of(const Parameter& sequence_id);

 private:
  std::optional<Instant> take_turn(std::size_t instance);
  void start_batch(ModelInstance& instance, std::vector<Job> jobs);
  void end_sequence_on_answer(Job& job);
  void fail(std::vector<Job> jobs, const Status& error, FailureReason reason);
  void notice_cancellation();
  void end_task();

  // The caller holds the lock for these.
  Status add_to_queue(Job& job);
  void show_batch(const std::vector<Job>& jobs) const;
  void wake_instances();

  const std::shared_ptr<const backends::ModelSpec> spec_;
  Clock& clock_;
  const EngineHooks& hooks_;
  const std::size_t max_waiting_;
  StatisticsRecorder statistics_;
  ResponseCache cache_;

  mutable std::mutex mutex_;
  std::condition_variable on_progress_;
  std::unique_ptr<Batcher> batcher_;
  std::size_t waiting_count_ = 0;
  std::size_t task_count_ = 0;  // A task is a running batch, or a group of jobs that are being failed.
  bool needs_turn_ = false;     // Something has changed since the batcher last had no work to give.
  bool has_cancelled_jobs_ = false;
  bool held_ = false;
  bool hurries_ = false;
  bool stopping_ = false;
  backends::Duration skipped_{0};  // In a hurry, the batcher is told a time that is so far ahead.

  // They come last, since their threads use all of the above.
  std::vector<std::unique_ptr<ModelInstance>> instances_;
};

}  // namespace oipcheck::mocks
