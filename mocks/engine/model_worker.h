#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>
#include <thread>

#include "backends/models/model.h"
#include "mocks/engine/batcher.h"
#include "mocks/engine/engine_hooks.h"

namespace oipcheck {

// One model, its batcher and the thread that runs its batches one after another.
class ModelWorker {
 public:
  ModelWorker(ModelSpec spec, ModelResources resources, Clock& clock, const EngineHooks& hooks);
  // Finishes the running batch, and fails the jobs that still wait.
  ~ModelWorker();

  const ModelSpec& spec() const { return spec_; }

  // Takes the job unless it returns an error.
  Status enqueue(Job& job);

  void hold();
  // Returns once every waiting job has been answered.
  void release();

  std::shared_ptr<SequenceState> state_of(const Parameter& sequence_id);

 private:
  void work();

  const ModelSpec spec_;
  const ModelResources resources_;
  Clock& clock_;
  const EngineHooks& hooks_;
  const std::unique_ptr<Model> model_;

  std::mutex mutex_;
  std::condition_variable wake_;
  std::condition_variable on_idle_;
  std::unique_ptr<Batcher> batcher_;
  bool held_ = false;
  bool idle_ = true;  // No job waits or runs.
  bool stopping_ = false;
  std::thread thread_;  // Started by the first job.
};

}  // namespace oipcheck
