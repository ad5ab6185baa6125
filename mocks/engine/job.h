#pragma once

// A job is a request as the engine carries it. One owner has it at a time: its batcher, and then its
// execution.

#include <functional>
#include <memory>
#include <mutex>
#include <stop_token>
#include <string>
#include <vector>

#include "backends/batch/model_request.h"
#include "backends/memory/placed_tensor.h"
#include "backends/memory/request_memory.h"
#include "backends/tensor/messages.h"
#include "mocks/engine/clock.h"

namespace oipcheck::mocks {

// It is called exactly once, from any thread.
using InferCallback = std::function<void(Result<InferResponse>)>;

// It takes each response of a decoupled model but the last, from any thread.
using StreamCallback = std::function<void(Result<InferResponse>)>;

// This is the implicit state of one run of a sequence. A step replaces it whole, so a snapshot stays valid.
class SequenceState {
 public:
  // It has the tensors under their input names, in the order declared, and is null until a step succeeds.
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
  // An iterative sequence stays open until this request is answered, since it may be rescheduled.
  bool ends_when_answered = false;
};

using CancellationWatch = std::stop_callback<std::function<void()>>;

// The tensors of a request that another model has made. They stay where they are, and so the request and its
// responses carry no bytes.
struct InnerTensors {
  std::vector<backends::InputView> inputs;
  std::vector<backends::PlacedTensor> outputs;  // They are left here just before each response.
};

// A job lasts from a valid request's arrival to its answer.
struct Job {
  InferRequest request;  // Its inputs are in the model's order.
  std::int64_t rows = 1;
  std::string batch_key;  // It is equal for requests whose inputs can be joined.
  SequenceStep step;      // Only a model with sequence batching uses it.
  std::shared_ptr<SequenceState> state;
  std::vector<Tensor> controls;
  std::uint64_t priority = 0;  // The priority and the timeout are zero if they are not given.
  backends::Duration timeout{0};
  backends::RequestMemory memory;
  Instant arrival{0};
  InferCallback done;
  StreamCallback more;  // It is empty unless the caller takes a stream.
  std::stop_token cancellation;
  std::shared_ptr<backends::Caller> client;
  std::unique_ptr<CancellationWatch> cancellation_watch;  // It tells the scheduler, while the job waits.
  std::shared_ptr<InnerTensors> inner;                    // It is null for a client's request.
  std::uint64_t serial = 0;
  bool is_from_a_client = false;
  bool is_rescheduled = false;
};

inline Instant deadline_of(const Job& job) {
  return job.timeout > backends::Duration(0) ? job.arrival + job.timeout : Instant::max();
}

}  // namespace oipcheck::mocks
