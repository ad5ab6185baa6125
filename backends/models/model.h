// A Model is what the engine needs of a backend. An instance owns each model, and calls execute() from its
// one thread.
#pragma once

#include <functional>
#include <vector>

#include "backends/batch/model_request.h"
#include "backends/memory/block_pool.h"
#include "backends/models/model_spec.h"

namespace oipcheck::backends {

// A model's memory. The three devices may be one; a test watches and faults each path separately.
struct ModelResources {
  Device& device;         // The model does its own work here.
  Device& input_device;   // A batch's inputs are gathered here.
  Device& output_device;  // A batch's outputs are split here.
  PinnedPool& pool;
  std::function<void(Tensor&)> tamper;  // If set, it may change each batched output before the split.
};

class Model {
 public:
  virtual ~Model() = default;

  // Is called before the first batch, and may complete the spec.
  virtual Status start(ModelSpec& /*spec*/) { return {}; }
  // Must give every request a final response, before returning or later from another thread.
  // The next batch comes only after that. If this throws, the engine fails the requests that are left.
  virtual void execute(std::vector<ModelRequest> batch) = 0;

  // Whether it only passes its requests on to other models of the engine, as an ensemble does. It is then
  // given more batches before it has answered, and a simulated clock may move while it waits.
  virtual bool delegates() const { return false; }

  // Forgets what earlier requests have left behind. Called from any thread.
  virtual void reset() {}
};

}  // namespace oipcheck::backends
