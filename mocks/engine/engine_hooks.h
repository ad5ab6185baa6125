#pragma once

// The hooks let a test see and decide things inside the engine. Each may be empty, is called from the
// engine's threads, and must not call back into the engine.

#include <cstdint>
#include <functional>
#include <vector>

#include "backends/memory/request_memory.h"
#include "backends/tensor/tensor.h"

namespace oipcheck::mocks {

struct EngineHooks {
  std::function<backends::RequestMemory()> memory_of_next_request;
  std::function<void()> on_queued;                               // It comes before the request can run.
  std::function<void(std::vector<std::int64_t> rows)> on_batch;  // It comes before the batch runs.
  std::function<void(Tensor&)> on_output;                        // It comes before an output is split.
};

}  // namespace oipcheck::mocks
