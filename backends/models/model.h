// A Model is what the engine needs of a backend. An instance owns each model, and calls execute() from its
// one thread.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "backends/batch/model_request.h"
#include "backends/memory/block_pool.h"
#include "backends/models/model_spec.h"

namespace oipcheck::backends {

class AddedStubs;
class ModelServer;

// The thread of a model's instance. Any thread may call it.
class InstanceThread {
 public:
  virtual ~InstanceThread() = default;
  // Runs the task there, after the delay on the engine's clock. Once the model is gone, no task runs.
  virtual void post(std::function<void()> task, Duration delay) = 0;
  void post(std::function<void()> task) { post(std::move(task), Duration(0)); }
  virtual Duration now() const = 0;
  // A simulated clock stands still while the result is held. A model that works elsewhere needs that.
  [[nodiscard]] virtual std::shared_ptr<void> hold_clock() = 0;
};

using InnerTensorWatch = std::function<void(const ModelSpec& ensemble, std::size_t step, const TensorView&)>;

// A model's memory and surroundings. The three devices may be one; a test watches and faults each path
// separately.
struct ModelResources {
  Device& device;         // The model does its own work here.
  Device& input_device;   // A batch's inputs are gathered here.
  Device& output_device;  // A batch's outputs are split here.
  PinnedPool& pool;
  std::function<void(Tensor&)> tamper;  // If set, it may change each batched output before the split.
  InnerTensorWatch on_inner_tensor;     // If set, it sees each tensor that a step of an ensemble writes.
  ModelServer* server = nullptr;
  const AddedStubs* added_stubs = nullptr;  // If it is set, stubs may take the place of any model later.
  std::shared_ptr<InstanceThread> thread;
  std::size_t instance = 0;  // This is the position among the spec's instances.
  // All instances of a model have the same one, in which the first may leave something for the others.
  std::shared_ptr<std::weak_ptr<void>> shared_by_instances;
};

class Model {
 public:
  virtual ~Model() = default;

  // Is called before the first batch, and may complete the spec.
  virtual Status start(ModelSpec& /*spec*/) { return {}; }
  // Must give every request a final response, before returning or later from another thread.
  // If this throws, the engine fails the requests that are left.
  virtual void execute(std::vector<ModelRequest> batch) = 0;
  // The server is stopping, so the requests that are left should be answered soon. Called from any thread.
  virtual void stop() {}
  // Forgets what earlier requests have left behind. Called from any thread.
  virtual void reset() {}
};

}  // namespace oipcheck::backends
