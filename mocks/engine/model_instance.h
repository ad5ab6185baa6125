#pragma once

// An instance is one loaded copy of a model, and the thread that starts its batches. Its scheduler owns it,
// and decides on that thread what it runs next.

#include <list>
#include <thread>

#include "mocks/engine/execution.h"

namespace oipcheck::mocks {

class ModelInstance {
 public:
  // The instance's thread calls this each time that it wakes. It returns when to wake at the latest.
  using TakeTurn = std::function<std::optional<Instant>(ModelInstance&)>;

  // The spec, the resources and the clock must outlive the instance.
  ModelInstance(const backends::ModelSpec& spec, std::unique_ptr<backends::Model> model,
                const backends::ModelResources& resources, Clock& clock, TakeTurn take_turn);
  // Every batch must have finished.
  ~ModelInstance();

  // Starts the thread unless it runs already. Call it from one thread at a time, and before wake().
  Status start();
  // Makes it take another turn. Any thread may call it.
  void wake() { waiter_->wake(); }

  backends::Model& model() { return *model_; }

  // The rest is for the instance's own thread, during a turn.

  bool can_take_batch() const { return running_.empty() || model_->delegates(); }
  // Does not wait for answers that the model gives later. `on_finished` is called on this thread, before a
  // turn, once every job is answered and its memory is free.
  void execute(std::vector<Job> jobs, std::function<void()> on_finished);

 private:
  struct RunningBatch {
    std::unique_ptr<Execution> execution;
    std::unique_ptr<Clock::Activity> activity;
    std::function<void()> on_finished;
  };
  using Batches = std::list<RunningBatch>;

  void work();
  void clear_away_answered_batches();

  const backends::ModelSpec& spec_;
  const std::unique_ptr<backends::Model> model_;
  const backends::ModelResources& resources_;
  Clock& clock_;
  const TakeTurn take_turn_;
  const std::unique_ptr<Waiter> waiter_;
  Batches running_;

  std::mutex mutex_;
  std::vector<Batches::iterator> answered_;  // The lock guards this alone.
  std::atomic<bool> stopping_ = false;
  std::thread thread_;
};

}  // namespace oipcheck::mocks
