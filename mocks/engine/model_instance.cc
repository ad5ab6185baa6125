#include "mocks/engine/model_instance.h"

namespace oipcheck::mocks {

void ModelInstance::execute(const backends::ModelSpec& spec, std::vector<Job> jobs,
                            std::function<Status(Job&)> requeue, std::function<void()> on_finished) {
  is_busy_ = true;
  const auto batch = running_.emplace(running_.end());
  const auto clear_away = [this, batch, on_finished = std::move(on_finished)] {
    running_.erase(batch);
    on_finished();
  };
  *batch = execute_batch(spec, *model_, resources_, std::move(jobs),
                         {.on_answered = [this, clear_away] { loop_->post(clear_away); },
                          .on_released = [this] { loop_->post([this] { is_busy_ = false; }); },
                          .requeue = std::move(requeue)});
}

}  // namespace oipcheck::mocks
