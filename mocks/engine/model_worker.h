#pragma once

#include <condition_variable>
#include <mutex>
#include <thread>

#include "backends/models/model.h"
#include "mocks/engine/batcher.h"
#include "mocks/engine/engine_hooks.h"
#include "mocks/engine/statistics.h"

namespace oipcheck {

// One version of a model, its batcher and the thread that runs its batches one after another.
class ModelWorker {
 public:
  ModelWorker(ModelSpec spec, std::unique_ptr<Model> model, ModelResources resources, Clock& clock,
              const EngineHooks& hooks, const EngineLimits& limits);
  // Finishes the running batch, and fails the jobs that still wait.
  ~ModelWorker();

  const ModelSpec& spec() const { return spec_; }

  // Takes the job unless it returns an error.
  Status enqueue(Job& job);

  void hold();
  // Returns once every waiting job has been answered.
  void release();
  // The same, without waiting out any delay. No job may follow.
  void retire();

  void reset_model();
  std::shared_ptr<SequenceState> state_of(const Parameter& sequence_id);
  VersionStatistics statistics() const;

 private:
  void work();
  void run(std::vector<Job> batch);
  // Makes the job count itself before its caller hears the answer.
  void count_on_answer(Job& job, Instant start);

  const ModelSpec spec_;
  const ModelResources resources_;
  Clock& clock_;
  const EngineHooks& hooks_;
  const std::size_t max_waiting_;
  const std::unique_ptr<Model> model_;

  mutable std::mutex statistics_mutex_;
  VersionStatistics statistics_;

  std::mutex mutex_;
  std::condition_variable wake_;
  std::condition_variable on_idle_;
  std::unique_ptr<Batcher> batcher_;
  std::size_t waiting_count_ = 0;
  bool held_ = false;
  bool idle_ = true;  // No job waits or runs.
  bool retiring_ = false;
  bool stopping_ = false;
  std::thread thread_;  // Started by the first job.
};

}  // namespace oipcheck
