// An instance is one loaded copy of a model, and the thread that starts its batches. Its scheduler owns it,
// and decides on that thread what it runs next.
#pragma once

#include <list>
#include <memory>

#include "mocks/engine/execution.h"
#include "mocks/engine/instance_loop.h"

namespace oipcheck::mocks {

class ModelInstance {
 public:
  // The loop is the thread in the resources, with which the model was made.
  ModelInstance(std::unique_ptr<backends::Model> model, backends::ModelResources resources,
                std::shared_ptr<InstanceLoop> loop)
      : resources_(std::move(resources)), loop_(std::move(loop)), model_(std::move(model)) {}
  // Every batch must have finished.
  ~ModelInstance() { loop_->close(); }

  InstanceLoop& loop() { return *loop_; }
  backends::Model& model() { return *model_; }

  // The rest is for the instance's own thread, during a turn.
  bool can_take_batch() const { return !is_busy_; }
  // Does not wait for answers that the model gives later. `on_finished` is called on this thread, before a
  // turn, once every job is answered and its memory is free. The spec must outlive the batch.
  void execute(const backends::ModelSpec& spec, std::vector<Job> jobs, std::function<Status(Job&)> requeue,
               std::function<void()> on_finished);

 private:
  const backends::ModelResources resources_;
  const std::shared_ptr<InstanceLoop> loop_;
  const std::unique_ptr<backends::Model> model_;
  std::list<std::unique_ptr<Execution>> running_;
  bool is_busy_ = false;
};

}  // namespace oipcheck::mocks
