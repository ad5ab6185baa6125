#pragma once

#include <vector>

#include "backends/batch/model_request.h"
#include "backends/memory/pinned_pool.h"

namespace oipcheck {

// A model's memory. The three devices may be one; a test watches and faults each path separately.
struct ModelResources {
  Device& device;         // For the model's own work.
  Device& input_device;   // For gathering a batch.
  Device& output_device;  // For splitting it.
  PinnedPool& pool;
};

class Model {
 public:
  virtual ~Model() = default;

  // Must give every request a final response, before returning or later from another thread.
  // The next batch comes only after that. If this throws, the engine fails the requests that are left.
  virtual void execute(std::vector<ModelRequest> batch) = 0;
};

}  // namespace oipcheck
