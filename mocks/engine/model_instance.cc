#include "mocks/engine/model_instance.h"

#include "mocks/engine/start_thread.h"

namespace oipcheck::mocks {

ModelInstance::ModelInstance(const backends::ModelSpec& spec, std::unique_ptr<backends::Model> model,
                             const backends::ModelResources& resources, Clock& clock, TakeTurn take_turn)
    : spec_(spec),
      model_(std::move(model)),
      resources_(resources),
      clock_(clock),
      take_turn_(std::move(take_turn)),
      waiter_(clock.make_waiter(spec.name)) {}

ModelInstance::~ModelInstance() {
  if (!thread_.joinable()) return;
  stopping_ = true;
  wake();
  thread_.join();
}

Status ModelInstance::start() {
  if (thread_.joinable()) return {};
  OIP_ASSIGN(thread_, start_thread([this] { work(); }));
  return {};
}

void ModelInstance::work() {
  std::optional<Instant> deadline;
  while (true) {
    waiter_->wait(deadline);
    if (stopping_) return;
    clear_away_answered_batches();
    deadline = take_turn_(*this);
  }
}

void ModelInstance::execute(std::vector<Job> jobs, std::function<void()> on_finished) {
  const auto batch = running_.emplace(running_.end());
  batch->on_finished = std::move(on_finished);
  // A model that answers later is still computing, unless it waits for other models, which may need the
  // clock to move.
  if (!model_->delegates()) batch->activity = clock_.begin_activity();
  batch->execution = execute_batch(spec_, *model_, resources_, std::move(jobs), [this, batch] {
    const std::scoped_lock lock(mutex_);
    answered_.push_back(batch);
    wake();
  });
}

void ModelInstance::clear_away_answered_batches() {
  std::unique_lock lock(mutex_);
  const std::vector<Batches::iterator> answered = std::exchange(answered_, {});
  lock.unlock();
  for (const auto& batch : answered) {
    const std::function<void()> on_finished = std::move(batch->on_finished);
    running_.erase(batch);
    on_finished();
  }
}

}  // namespace oipcheck::mocks
