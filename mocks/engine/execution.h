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

// Hands the jobs to the model, and does not wait for answers that it gives later. A sequence's state changes
// only if its request succeeds, and before its caller hears of that.
//
// `on_answered` is called once, on the thread that gave the last answer, and perhaps before this returns.
// Keep the result until then, but do not destroy it inside that call.
[[nodiscard]] std::unique_ptr<Execution> execute_batch(const backends::ModelSpec& spec,
                                                       backends::Model& model,
                                                       const backends::ModelResources& resources,
                                                       std::vector<Job> jobs,
                                                       std::function<void()> on_answered);

}  // namespace oipcheck::mocks
