#include "mocks/engine/scheduler.h"

#include <numeric>

namespace oipcheck::mocks {

Scheduler::Scheduler(backends::ModelSpec spec, std::vector<std::unique_ptr<backends::Model>> models,
                     backends::ModelResources resources, Clock& clock, const EngineHooks& hooks,
                     const EngineLimits& limits)
    : spec_(std::move(spec)),
      resources_(std::move(resources)),
      clock_(clock),
      hooks_(hooks),
      max_waiting_(limits.waiting_requests),
      statistics_(spec_, clock),
      batcher_(spec_.sequence ? make_sequence_batcher(spec_, limits) : make_dynamic_batcher(spec_)) {
  for (std::unique_ptr<backends::Model>& model : models) {
    instances_.push_back(std::make_unique<ModelInstance>(spec_, std::move(model), resources_, clock_,
                                                         std::bind_front(&Scheduler::take_turn, this)));
  }
}

Scheduler::~Scheduler() {
  stop();
  wait_until_idle();
}

Status Scheduler::enqueue(Job& job) {
  // The watch takes the lock when it fires, so it is neither made nor destroyed under the lock.
  if (job.cancellation.stop_possible())
    job.cancellation_watch =
        std::make_unique<CancellationWatch>(job.cancellation, [this] { notice_cancellation(); });
  std::unique_lock lock(mutex_);
  Status status = add_to_queue(job);
  lock.unlock();
  if (!status.ok()) job.cancellation_watch.reset();
  return status;
}

Status Scheduler::add_to_queue(Job& job) {
  if (stopping_) return unavailable("the server is stopping");
  // A model that is never asked costs no thread.
  for (const auto& instance : instances_) OIP_TRY(instance->start());
  if (waiting_count_ >= max_waiting_)
    return unavailable("the model already has the limit of {} waiting requests", max_waiting_);
  job.arrival = clock_.now();
  if (hooks_.memory_of_next_request) job.memory = hooks_.memory_of_next_request();
  // The watch may have fired before the job was here to be found.
  if (job.cancellation.stop_requested()) has_cancelled_jobs_ = true;
  OIP_TRY(batcher_->enqueue(job));
  ++waiting_count_;
  if (hooks_.on_queued) hooks_.on_queued();
  wake_instances();
  return {};
}

void Scheduler::notice_cancellation() {
  const std::scoped_lock lock(mutex_);
  has_cancelled_jobs_ = true;
  wake_instances();
}

void Scheduler::wake_instances() {
  if (waiting_count_ == 0 || held_) return;
  needs_turn_ = true;
  for (const auto& instance : instances_) instance->wake();
}

// A sequence's next step needs the state that its last one leaves, so those batches never overlap.
bool Scheduler::may_start_batch(const ModelInstance& instance) const {
  if (spec_.sequence && task_count_ > 0) return false;
  return instance.can_take_batch();
}

std::optional<Instant> Scheduler::take_turn(ModelInstance& instance) {
  std::unique_lock lock(mutex_);
  std::vector<Job> cancelled;
  Dispatch dispatch;
  if (!held_ && waiting_count_ > 0) {
    if (std::exchange(has_cancelled_jobs_, false)) cancelled = batcher_->remove_cancelled();
    if (cancelled.empty() && may_start_batch(instance)) dispatch = batcher_->next(clock_.now() + skipped_);
  }

  const std::size_t taken = cancelled.size() + dispatch.timed_out.size() + dispatch.batch.size();
  if (taken == 0 && dispatch.wake_at && retiring_) {
    skipped_ = *dispatch.wake_at - clock_.now();
    wake_instances();
    return std::nullopt;
  }
  if (taken == 0) {
    // If this instance is busy, the end of its batch brings another turn.
    needs_turn_ = false;
    on_progress_.notify_all();
    return dispatch.wake_at;
  }

  // There may be more work, and another instance may be waiting for a time that was meant for these jobs.
  wake_instances();
  waiting_count_ -= taken;
  ++task_count_;
  lock.unlock();
  fail(std::move(cancelled), unavailable("the request was cancelled"));
  fail(std::move(dispatch.timed_out), unavailable("the request's timeout expired in the queue"));
  if (dispatch.batch.empty()) {
    end_task();
  } else {
    start_batch(instance, std::move(dispatch.batch));
  }
  return std::nullopt;
}

void Scheduler::start_batch(ModelInstance& instance, std::vector<Job> jobs) {
  const Instant start = clock_.now();
  std::vector<std::int64_t> rows;
  rows.reserve(jobs.size());
  for (Job& job : jobs) {
    job.cancellation_watch.reset();
    rows.push_back(job.rows);
    statistics_.count_on_answer(job, start);
  }
  const std::int64_t total_rows = std::reduce(rows.begin(), rows.end());
  if (hooks_.on_batch) hooks_.on_batch(std::move(rows));
  statistics_.count_batch(total_rows);
  instance.execute(std::move(jobs), [this, total_rows, start] {
    statistics_.add_batch_time(total_rows, clock_.now() - start);
    end_task();
  });
}

void Scheduler::fail(std::vector<Job> jobs, const Status& error) {
  for (Job& job : jobs) {
    statistics_.count_on_answer(job, clock_.now());
    job.done(error);
  }
}

void Scheduler::end_task() {
  const std::scoped_lock lock(mutex_);
  --task_count_;
  wake_instances();
  on_progress_.notify_all();
}

void Scheduler::hold() {
  const std::scoped_lock lock(mutex_);
  held_ = true;
}

void Scheduler::release() {
  std::unique_lock lock(mutex_);
  held_ = false;
  wake_instances();
  // A delegated batch may be waiting for a model that has yet to be released.
  const bool delegates = instances_.front()->model().delegates();
  on_progress_.wait(lock, [&] { return !needs_turn_ && (delegates || task_count_ == 0); });
}

void Scheduler::wait_until_idle() {
  std::unique_lock lock(mutex_);
  on_progress_.wait(lock, [this] { return waiting_count_ == 0 && task_count_ == 0; });
}

void Scheduler::retire() {
  std::unique_lock lock(mutex_);
  retiring_ = true;
  held_ = false;
  wake_instances();
  lock.unlock();
  wait_until_idle();
}

void Scheduler::stop() {
  std::unique_lock lock(mutex_);
  stopping_ = true;
  std::vector<Job> waiting = batcher_->drain();
  // An instance that waits for one of them must not make a simulated clock jump.
  wake_instances();
  waiting_count_ = 0;
  ++task_count_;
  lock.unlock();
  fail(std::move(waiting), unavailable("the server is stopping"));
  end_task();
}

void Scheduler::reset_model() {
  for (const auto& instance : instances_) instance->model().reset();
  const std::scoped_lock lock(mutex_);
  batcher_->close_sequences();
  wake_instances();
}

std::shared_ptr<SequenceState> Scheduler::state_of(const Parameter& sequence_id) {
  const std::scoped_lock lock(mutex_);
  return batcher_->state_of(sequence_id, clock_.now());
}

}  // namespace oipcheck::mocks
