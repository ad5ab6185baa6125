#pragma once

// The hooks let a test see and decide things inside the engine. Each may be empty, is called from the
// engine's threads, and must not call back into the engine.

#include <cstdint>
#include <functional>
#include <vector>

#include "backends/models/model.h"
#include "backends/models/model_server.h"
#include "mocks/engine/job.h"

namespace oipcheck::mocks {

struct EngineHooks {
  // These two come before and after a client's request is queued, and before it can run. The first may
  // change its job.
  std::function<void(Job&)> on_arrival;
  std::function<void()> on_queued;
  std::function<void(std::vector<std::int64_t> rows)> on_batch;  // It comes before the batch runs.
  std::function<void(Tensor&)> on_output;                        // It comes before an output is split.
  backends::InnerTensorWatch on_inner_tensor;
  std::function<void(const backends::Breach&)> on_breach;  // The same breach comes only once.
  bool repeats_breaches = false;                           // With this, it comes each time.
  // It comes before one model's request to another is queued, and may wrap the job's callbacks.
  std::function<void(const backends::ModelSpec&, const backends::ModelCall&, Job&)> on_inner_call;
};

}  // namespace oipcheck::mocks
