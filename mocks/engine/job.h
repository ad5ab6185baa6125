// A request as the engine carries it. One owner has it at a time: its batcher, and then its execution.
#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <stop_token>
#include <string>
#include <vector>

#include "backends/memory/placed_tensor.h"
#include "backends/memory/request_memory.h"
#include "backends/tensor/messages.h"
#include "mocks/engine/clock.h"

namespace oipcheck::mocks {

// Called exactly once, from any thread.
using InferCallback = std::function<void(Result<InferResponse>)>;

// Takes each response of a decoupled model but the last, from any thread.
using StreamCallback = std::function<void(Result<InferResponse>)>;

// The implicit state of one run of a sequence. A step replaces it whole, so a snapshot stays valid.
class SequenceState {
 public:
  // Under the input names, in the order declared. Null until a step has succeeded.
  using Snapshot = std::shared_ptr<const std::vector<backends::PlacedTensor>>;

  Snapshot get() const {
    const std::scoped_lock lock(mutex_);
    return tensors_;
  }

  void set(Snapshot tensors) {
    const std::scoped_lock lock(mutex_);
    tensors_ = std::move(tensors);
  }

 private:
  mutable std::mutex mutex_;
  Snapshot tensors_;
};

struct SequenceStep {
  Parameter id;  // 7 and "7" are different sequences.
  bool start = false;
  bool end = false;
};

using CancellationWatch = std::stop_callback<std::function<void()>>;

// A valid request, from its arrival to its answer.
struct Job {
  InferRequest request;  // With its inputs in the model's order.
  std::int64_t rows = 1;
  std::string batch_key;  // Equal for requests whose inputs can be joined.
  SequenceStep step;      // For a model with sequence batching.
  std::shared_ptr<SequenceState> state;
  std::vector<Tensor> controls;
  std::uint64_t priority = 0;  // Zero if not given, here and below.
  backends::Duration timeout{0};
  backends::RequestMemory memory;
  Instant arrival{0};
  InferCallback done;
  StreamCallback more;  // Empty unless the caller takes a stream.
  std::stop_token cancellation;
  std::unique_ptr<CancellationWatch> cancellation_watch;  // It tells the scheduler, while the job waits.
};

inline Instant deadline_of(const Job& job) {
  return job.timeout > backends::Duration(0) ? job.arrival + job.timeout : Instant::max();
}

}  // namespace oipcheck::mocks
