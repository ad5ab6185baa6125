#pragma once

#include <span>
#include <string>
#include <vector>

#include "backends/batch/batch_copier.h"
#include "backends/batch/model_request.h"

namespace oipcheck::backends {

struct CollectOptions {
  Location destination;
  bool batched = true;                     // Without it there is one request, and shapes stay as they are.
  std::vector<std::string> ragged_inputs;  // Joined as one dimension, whatever their shapes.
};

struct CollectedInputs {
  std::vector<PlacedTensor> tensors;  // Usable only if every status is ok.
  std::vector<Status> statuses;       // One per request.
};

// Joins each input across the requests, which the scheduler has found fit to share a batch.
// No copy is pending on return.
CollectedInputs collect_inputs(std::span<const ModelRequest> requests, const CollectOptions& options,
                               Device& device, CopyContext context);

}  // namespace oipcheck::backends
