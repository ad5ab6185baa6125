#include "mocks/engine/statistics.h"

namespace oipcheck::mocks {

void StatisticsRecorder::count_on_answer(Job& job, Instant start, FailureReason if_it_fails) {
  job.done = [this, start, if_it_fails, arrival = job.arrival, rows = job.rows,
              done = std::move(job.done)](Result<InferResponse> response) {
    const Instant now = clock_.now();
    std::unique_lock lock(mutex_);
    statistics_.last_request = std::chrono::system_clock::now();
    if (response.ok()) {
      statistics_.successes.add(now - arrival);
      statistics_.rows += rows;
      statistics_.queueing.add(start - arrival);
      statistics_.computing.add(now - start);
    } else {
      statistics_.failures.add(now - arrival);
      const bool cancelled = response.status().cause() == Cause::kCancelled;
      ++statistics_.failures_by_reason.at(
          static_cast<std::size_t>(cancelled ? FailureReason::kCancelled : if_it_fails));
    }
    lock.unlock();
    done(std::move(response));
  };
}

void StatisticsRecorder::count_cache_lookup(bool hit) {
  const std::scoped_lock lock(mutex_);
  if (!hit) {
    ++statistics_.cache_misses;
    return;
  }
  ++statistics_.cache_hits;
  statistics_.successes.add({});
  statistics_.last_request = std::chrono::system_clock::now();
}

void StatisticsRecorder::count_batch(std::int64_t rows) {
  const std::scoped_lock lock(mutex_);
  ++statistics_.batches_by_rows[rows].count;
}

void StatisticsRecorder::add_batch_time(std::int64_t rows, backends::Duration time) {
  const std::scoped_lock lock(mutex_);
  // The count may have been restarted since the batch began.
  if (statistics_.batches_by_rows.contains(rows)) statistics_.batches_by_rows[rows].time += time;
}

VersionStatistics StatisticsRecorder::snapshot() const {
  const std::scoped_lock lock(mutex_);
  return statistics_;
}

void StatisticsRecorder::restart() {
  const std::scoped_lock lock(mutex_);
  statistics_ = {
      .name = statistics_.name, .version = statistics_.version, .has_cache = statistics_.has_cache};
}

}  // namespace oipcheck::mocks
