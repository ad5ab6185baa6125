#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "backends/memory/block_pool.h"
#include "backends/models/model_spec.h"
#include "mocks/engine/engine_hooks.h"
#include "mocks/engine/job.h"

namespace oipcheck {

class ModelWorker;

// The clock and the devices must outlive the engine.
struct EngineOptions {
  std::vector<ModelSpec> models;  // Checked, and with distinct names.
  Clock& clock;
  Device& device;
  Device& input_device = device;  // See ModelResources.
  Device& output_device = device;
  std::size_t pinned_pool_bytes = kDefaultPinnedPoolBytes;
  EngineHooks hooks;
};

// The inference server behind every wire form. Thread-safe.
class Engine {
 public:
  explicit Engine(EngineOptions options);
  // Every request has had its answer when this returns.
  ~Engine();

  static ServerMetadata server_metadata();
  Result<ModelMetadata> model_metadata(std::string_view name, std::string_view version) const;

  // Does not wait for the model. `done` may be called before this returns.
  void infer(InferRequest request, InferCallback done);

  // Between these two, requests are checked and queued but none runs. release() then runs one model's
  // queue after another's, so that a simulated clock moves the same way every time.
  void hold();
  void release();

  // Nothing if the sequence is not open; no tensors if no step of it has succeeded.
  Result<std::optional<std::vector<Tensor>>> sequence_state(std::string_view model,
                                                            const Parameter& sequence_id);

 private:
  Result<ModelWorker*> find(std::string_view name, std::string_view version) const;
  Status enqueue(InferRequest request, InferCallback& done);

  Device& device_;
  EngineHooks hooks_;
  PinnedPool pool_;
  std::vector<std::unique_ptr<ModelWorker>> workers_;
};

}  // namespace oipcheck
