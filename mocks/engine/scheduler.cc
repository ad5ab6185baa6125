#include "mocks/engine/scheduler.h"

#include <numeric>

namespace oipcheck::mocks {

Scheduler::Scheduler(backends::ModelSpec spec, std::vector<std::unique_ptr<ModelInstance>> instances,
                     Clock& clock, const EngineHooks& hooks, const EngineLimits& limits)
    : spec_(std::make_shared<const backends::ModelSpec>(std::move(spec))),
      clock_(clock),
      hooks_(hooks),
      max_waiting_(limits.waiting_requests),
      statistics_(*spec_, clock),
      cache_(limits.cache_bytes),
      batcher_(spec_->sequence ? make_sequence_batcher(*spec_, limits) : make_dynamic_batcher(*spec_)),
      instances_(std::move(instances)) {
  for (std::size_t i = 0; i < instances_.size(); ++i)
    instances_[i]->loop().set_turn([this, i] { return take_turn(i); });
}

Scheduler::~Scheduler() {
  stop();
  wait_until_idle();
  // Each thread may wake all the others, so all end before any instance goes.
  for (const auto& instance : instances_) instance->loop().close();
}

VersionStatistics Scheduler::statistics() const {
  VersionStatistics statistics = statistics_.snapshot();
  const std::scoped_lock lock(mutex_);
  statistics.waiting = waiting_count_;
  return statistics;
}

std::optional<InferResponse> Scheduler::answer_from_cache(Job& job) {
  if (!spec_->caches_responses) return std::nullopt;
  std::string key = ResponseCache::key_of(job.request);
  std::optional<InferResponse> cached = cache_.find(key);
  statistics_.count_cache_lookup(cached.has_value());
  if (cached) {
    cached->id = job.request.id;
    return cached;
  }
  job.done = [this, key = std::move(key), done = std::move(job.done)](Result<InferResponse> response) {
    if (response.ok()) cache_.insert(key, *response);
    done(std::move(response));
  };
  return std::nullopt;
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
  for (const auto& instance : instances_) OIP_TRY(instance->loop().start());
  if (waiting_count_ >= max_waiting_)
    return unavailable("the model already has the limit of {} waiting requests", max_waiting_);
  job.arrival = clock_.now();

  // The watch may have fired before the job was here to be found.
  if (job.cancellation.stop_requested()) has_cancelled_jobs_ = true;
  const bool job_is_new = job.is_from_a_client && !job.is_rescheduled;
  OIP_TRY(batcher_->enqueue(job));
  ++waiting_count_;
  if (hooks_.on_queued && job_is_new) hooks_.on_queued();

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
  for (const auto& instance : instances_) instance->loop().wake();
}

std::optional<Instant> Scheduler::take_turn(std::size_t instance) {
  std::unique_lock lock(mutex_);
  std::vector<Job> cancelled;
  Dispatch dispatch;
  if (!held_ && waiting_count_ > 0) {
    if (std::exchange(has_cancelled_jobs_, false)) cancelled = batcher_->remove_cancelled();
    if (cancelled.empty() && instances_[instance]->can_take_batch())
      dispatch = batcher_->next(clock_.now() + skipped_, instance);
  }

  const std::size_t taken = cancelled.size() + dispatch.timed_out.size() + dispatch.batch.size();
  if (taken == 0 && dispatch.wake_at && hurries_) {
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
  show_batch(dispatch.batch);
  lock.unlock();
  fail(std::move(cancelled), unavailable("the request was cancelled").because(Cause::kCancelled),
       FailureReason::kCancelled);
  fail(std::move(dispatch.timed_out), unavailable("the request's timeout expired in the queue"),
       FailureReason::kRejected);
  if (dispatch.batch.empty()) {
    end_task();
  } else {
    start_batch(*instances_[instance], std::move(dispatch.batch));
  }
  return std::nullopt;
}

// An ensemble's requests are batched only by its steps.
void Scheduler::show_batch(const std::vector<Job>& jobs) const {
  if (!hooks_.on_batch || jobs.empty() || spec_->runs_steps()) return;
  std::vector<std::int64_t> rows(jobs.size());
  std::ranges::transform(jobs, rows.begin(), &Job::rows);
  hooks_.on_batch(std::move(rows));
}

void Scheduler::start_batch(ModelInstance& instance, std::vector<Job> jobs) {
  const Instant start = clock_.now();
  std::int64_t rows = 0;
  for (Job& job : jobs) {
    job.cancellation_watch.reset();
    rows += job.rows;
    if (job.is_rescheduled) continue;
    statistics_.count_on_answer(job, start,
                                spec_->runs_steps() ? FailureReason::kOther : FailureReason::kBackend);
    if (job.step.ends_when_answered) end_sequence_on_answer(job);
  }
  statistics_.count_batch(rows);
  instance.execute(*spec_, std::move(jobs), std::bind_front(&Scheduler::enqueue, this), [this, rows, start] {
    statistics_.add_batch_time(rows, clock_.now() - start);
    end_task();
  });
}

void Scheduler::end_sequence_on_answer(Job& job) {
  job.done = [this, id = job.step.id, done = std::move(job.done)](Result<InferResponse> response) {
    std::unique_lock lock(mutex_);
    batcher_->close_sequence(id);
    lock.unlock();
    done(std::move(response));
  };
}

void Scheduler::fail(std::vector<Job> jobs, const Status& error, FailureReason reason) {
  for (Job& job : jobs) {
    if (!job.is_rescheduled) statistics_.count_on_answer(job, clock_.now(), reason);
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
  on_progress_.wait(lock, [this] { return !needs_turn_; });
}

bool Scheduler::is_idle() const {
  const std::scoped_lock lock(mutex_);
  return waiting_count_ == 0 && task_count_ == 0;
}

void Scheduler::wait_until_idle() {
  std::unique_lock lock(mutex_);
  on_progress_.wait(lock, [this] { return waiting_count_ == 0 && task_count_ == 0; });
}

void Scheduler::hurry() {
  const std::scoped_lock lock(mutex_);
  hurries_ = true;
  held_ = false;
  wake_instances();
}

void Scheduler::skip_model_delays() {
  for (const auto& instance : instances_) instance->loop().hurry();
}

void Scheduler::retire() {
  hurry();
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
  for (const auto& instance : instances_) {
    instance->loop().hurry();
    instance->model().stop();
  }
  fail(std::move(waiting), unavailable("the server is stopping"), FailureReason::kOther);
  end_task();
}

void Scheduler::reset_model() {
  for (const auto& instance : instances_) {
    instance->model().reset();
    // Otherwise one test's slow stub would keep the instance busy during the next test.
    instance->loop().end_present_delays();
  }
  cache_.clear();
  statistics_.restart();
  const std::scoped_lock lock(mutex_);
  batcher_->close_sequences();
  wake_instances();
}

std::shared_ptr<SequenceState> Scheduler::state_of(const Parameter& sequence_id) {
  const std::scoped_lock lock(mutex_);
  return batcher_->state_of(sequence_id, clock_.now());
}

}  // namespace oipcheck::mocks
