#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "backends/memory/request_memory.h"
#include "backends/tensor/tensor.h"

namespace oipcheck::mocks {

// What a test sees and decides from inside. Each may be empty, is called from the engine's threads, and
// must not call back into the engine.
struct EngineHooks {
  std::function<backends::RequestMemory()> memory_of_next_request;
  std::function<void()> on_queued;                               // Before the request can run.
  std::function<void(std::vector<std::int64_t> rows)> on_batch;  // Before the batch runs.
  std::function<void(Tensor&)> on_output;                        // Before a batched output is split.
};

}  // namespace oipcheck::mocks
