#pragma once

// A batcher is a model's queue and its rule for making batches. The scheduler owns it, and calls it under its
// lock.

#include <memory>
#include <optional>
#include <vector>

#include "mocks/engine/engine_limits.h"
#include "mocks/engine/job.h"

namespace oipcheck::mocks {

struct Dispatch {
  std::vector<Job> batch;
  std::optional<Instant> wake_at;  // It is set if jobs are waiting and the batch is empty.
  std::vector<Job> timed_out;
};

// Decides which of a model's jobs run together. It has no threads and reads no clock.
class Batcher {
 public:
  virtual ~Batcher() = default;

  // Takes the job unless it returns an error. The job's arrival is the present time.
  virtual Status enqueue(Job& job) = 0;

  // Returns the work of an instance that is free. A sequence stays with one instance.
  virtual Dispatch next(Instant now, std::size_t instance) = 0;

  // Removes the jobs whose callers have cancelled them, and any that cannot run without those.
  virtual std::vector<Job> remove_cancelled() = 0;

  // Removes every waiting job.
  virtual std::vector<Job> drain() = 0;

  // Closes every open sequence. Their waiting jobs still run.
  virtual void close_sequences() {}
  virtual void close_sequence(const Parameter& /*sequence_id*/) {}

  // Returns null unless the sequence is open.
  virtual std::shared_ptr<SequenceState> state_of(const Parameter& /*sequence_id*/, Instant /*now*/) {
    return nullptr;
  }
};

// The model must outlive its batcher. This one also serves a model with no batching, as batches of one.
std::unique_ptr<Batcher> make_dynamic_batcher(const backends::ModelSpec& model);

std::unique_ptr<Batcher> make_sequence_batcher(const backends::ModelSpec& model, const EngineLimits& limits);

}  // namespace oipcheck::mocks
