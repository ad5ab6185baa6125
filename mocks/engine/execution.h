#pragma once

// An execution runs one batch on a model: it places the jobs' inputs, and turns the model's responses into
// their answers.

#include <vector>

#include "backends/models/model.h"
#include "mocks/engine/job.h"

namespace oipcheck::mocks {

// It owns what the model reads and writes while it has a batch.
class Execution {
 public:
  virtual ~Execution() = default;
};

// Each is called on the thread that released or answered a request, and perhaps before execute_batch()
// returns.
struct BatchEvents {
  std::function<void()> on_answered;  // Every job is answered or rescheduled. This comes once, and last.
  std::function<void()> on_released = [] {};  // The model can take another batch. This comes once.
  // It is to queue the job for its next iteration, and takes it unless it returns an error.
  std::function<Status(Job&)> requeue;
};

// Hands the jobs to the model, and does not wait for answers that it gives later. A sequence's state changes
// only if its request succeeds, and before its caller hears of that.
//
// Keep the result until `on_answered`, but do not destroy it inside that call.
[[nodiscard]] std::unique_ptr<Execution> execute_batch(const backends::ModelSpec& spec,
                                                       backends::Model& model,
                                                       const backends::ModelResources& resources,
                                                       std::vector<Job> jobs, BatchEvents events);

}  // namespace oipcheck::mocks
