#include "mocks/engine/model_worker.h"

#include <numeric>

#include "mocks/engine/execution.h"
#include "mocks/engine/start_thread.h"

namespace oipcheck {

ModelWorker::ModelWorker(ModelSpec spec, std::unique_ptr<Model> model, ModelResources resources, Clock& clock,
                         const EngineHooks& hooks, const EngineLimits& limits)
    : spec_(std::move(spec)),
      resources_(std::move(resources)),
      clock_(clock),
      hooks_(hooks),
      max_waiting_(limits.waiting_requests),
      model_(std::move(model)),
      statistics_{spec_.name, spec_.version},
      batcher_(spec_.sequence ? make_sequence_batcher(spec_, limits) : make_dynamic_batcher(spec_)) {}

ModelWorker::~ModelWorker() {
  {
    const std::scoped_lock lock(mutex_);
    stopping_ = true;
  }
  wake_.notify_one();
  if (thread_.joinable()) thread_.join();
  for (const Job& job : batcher_->drain()) job.done(unavailable("the server is stopping"));
}

Status ModelWorker::enqueue(Job& job) {
  {
    const std::scoped_lock lock(mutex_);
    if (!thread_.joinable()) {
      OIP_ASSIGN(thread_, start_thread([this] { work(); }));
    }
    if (waiting_count_ >= max_waiting_)
      return unavailable("the model already has the limit of {} waiting requests", max_waiting_);
    job.arrival = clock_.now();
    if (hooks_.memory_of_next_request) job.memory = hooks_.memory_of_next_request();
    OIP_TRY(batcher_->enqueue(job));
    ++waiting_count_;
    if (hooks_.on_queued) hooks_.on_queued();
    idle_ = false;
  }
  wake_.notify_one();
  return {};
}

void ModelWorker::hold() {
  const std::scoped_lock lock(mutex_);
  held_ = true;
}

void ModelWorker::release() {
  std::unique_lock lock(mutex_);
  held_ = false;
  wake_.notify_one();
  on_idle_.wait(lock, [this] { return idle_; });
}

void ModelWorker::retire() {
  {
    const std::scoped_lock lock(mutex_);
    retiring_ = true;
  }
  release();
}

void ModelWorker::reset_model() {
  model_->reset();
  const std::scoped_lock lock(mutex_);
  batcher_->close_sequences();
  wake_.notify_one();
}

VersionStatistics ModelWorker::statistics() const {
  const std::scoped_lock lock(statistics_mutex_);
  return statistics_;
}

std::shared_ptr<SequenceState> ModelWorker::state_of(const Parameter& sequence_id) {
  const std::scoped_lock lock(mutex_);
  return batcher_->state_of(sequence_id, clock_.now());
}

void ModelWorker::work() {
  Duration skipped{0};
  std::unique_lock lock(mutex_);
  while (true) {
    wake_.wait(lock, [this] { return stopping_ || (!idle_ && !held_); });
    if (stopping_) return;
    Dispatch dispatch = batcher_->next(clock_.now() + skipped);
    if (const std::size_t taken = dispatch.batch.size() + dispatch.timed_out.size(); taken > 0) {
      waiting_count_ -= taken;
      lock.unlock();
      for (Job& job : dispatch.timed_out) {
        count_on_answer(job, clock_.now());
        job.done(unavailable("the request's timeout expired in the queue"));
      }
      if (!dispatch.batch.empty()) run(std::move(dispatch.batch));
      lock.lock();
    } else if (dispatch.wake_at && retiring_) {
      skipped = *dispatch.wake_at - clock_.now();
    } else if (dispatch.wake_at) {
      clock_.wait_until(wake_, lock, *dispatch.wake_at);
    } else {
      idle_ = true;
      on_idle_.notify_all();
    }
  }
}

void ModelWorker::run(std::vector<Job> batch) {
  const Instant start = clock_.now();
  std::vector<std::int64_t> rows;
  rows.reserve(batch.size());
  for (Job& job : batch) {
    rows.push_back(job.rows);
    count_on_answer(job, start);
  }
  const std::int64_t total_rows = std::reduce(rows.begin(), rows.end());
  if (hooks_.on_batch) hooks_.on_batch(std::move(rows));
  std::unique_lock lock(statistics_mutex_);
  Tally& tally = statistics_.batches_by_rows[total_rows];
  ++tally.count;
  lock.unlock();
  execute_batch(spec_, *model_, resources_, std::move(batch));
  lock.lock();
  tally.time += clock_.now() - start;
}

void ModelWorker::count_on_answer(Job& job, Instant start) {
  job.done = [this, start, arrival = job.arrival, rows = job.rows,
              done = std::move(job.done)](Result<InferResponse> response) {
    const Instant now = clock_.now();
    std::unique_lock lock(statistics_mutex_);
    statistics_.last_request = std::chrono::system_clock::now();
    (response.ok() ? statistics_.successes : statistics_.failures).add(now - arrival);
    if (response.ok()) {
      statistics_.rows += rows;
      statistics_.queueing.add(start - arrival);
      statistics_.computing.add(now - start);
    }
    lock.unlock();
    done(std::move(response));
  };
}

}  // namespace oipcheck
