#pragma once

// These types are what the statistics extension reports of a model, and the recorder that its scheduler
// counts with.

#include <array>
#include <chrono>
#include <cstdint>
#include <map>
#include <mutex>
#include <string>

#include "mocks/engine/job.h"

namespace oipcheck::mocks {

struct Tally {
  std::uint64_t count = 0;
  std::chrono::nanoseconds time{0};

  void add(std::chrono::nanoseconds took) {
    ++count;
    time += took;
  }
};

enum class FailureReason : std::uint8_t { kRejected, kCancelled, kBackend, kOther };

// These count for one version of a model, since it was loaded. A request counts once it has been queued.
struct VersionStatistics {
  std::string name;
  std::string version;
  std::chrono::system_clock::time_point last_request;
  std::uint64_t rows = 0;  // This counts only the requests that succeeded.
  Tally successes;
  Tally failures;
  Tally queueing;  // Queueing and computing count only the requests that succeeded.
  Tally computing;
  std::map<std::int64_t, Tally> batches_by_rows;
  std::array<std::uint64_t, 4> failures_by_reason{};
  std::uint64_t waiting = 0;
  bool has_cache = false;
  std::uint64_t cache_hits = 0;  // A hit is a success that has no rows, and neither queues nor computes.
  std::uint64_t cache_misses = 0;
};

// The recorder is thread-safe. It must outlive the jobs that it counts.
class StatisticsRecorder {
 public:
  StatisticsRecorder(const backends::ModelSpec& model, const Clock& clock)
      : clock_(clock),
        statistics_{.name = model.name, .version = model.version, .has_cache = model.caches_responses} {}

  // Makes the job count itself before its caller hears the answer. It left the queue at `start`.
  void count_on_answer(Job& job, Instant start, FailureReason if_it_fails);
  void count_cache_lookup(bool hit);
  // A batch counts as it starts, so that a caller who has an answer finds it. Its time follows at its end.
  void count_batch(std::int64_t rows);
  void add_batch_time(std::int64_t rows, backends::Duration time);

  VersionStatistics snapshot() const;
  void restart();

 private:
  const Clock& clock_;
  mutable std::mutex mutex_;
  VersionStatistics statistics_;
};

}  // namespace oipcheck::mocks
