#include "mocks/engine/model_worker.h"

#include "backends/models/builtin_backends.h"
#include "mocks/engine/execution.h"

namespace oipcheck {

ModelWorker::ModelWorker(ModelSpec spec, ModelResources resources, Clock& clock, const EngineHooks& hooks)
    : spec_(std::move(spec)),
      resources_(std::move(resources)),
      clock_(clock),
      hooks_(hooks),
      model_((*find_backend(spec_.backend))->load(spec_, resources_)),
      batcher_(spec_.sequence ? make_sequence_batcher(spec_) : make_dynamic_batcher(spec_)) {}

ModelWorker::~ModelWorker() {
  {
    const std::scoped_lock lock(mutex_);
    stopping_ = true;
  }
  wake_.notify_one();
  if (thread_.joinable()) thread_.join();
  for (const Job& job : batcher_->drain()) job.done(unavailable("the server is stopping"));
}

Status ModelWorker::enqueue(Job& job) {
  {
    const std::scoped_lock lock(mutex_);
    if (!thread_.joinable()) thread_ = std::thread(&ModelWorker::work, this);
    job.arrival = clock_.now();
    if (hooks_.memory_of_next_request) job.memory = hooks_.memory_of_next_request();
    OIP_TRY(batcher_->enqueue(job));
    if (hooks_.on_queued) hooks_.on_queued();
    idle_ = false;
  }
  wake_.notify_one();
  return {};
}

void ModelWorker::hold() {
  const std::scoped_lock lock(mutex_);
  held_ = true;
}

void ModelWorker::release() {
  std::unique_lock lock(mutex_);
  held_ = false;
  wake_.notify_one();
  on_idle_.wait(lock, [this] { return idle_; });
}

std::shared_ptr<SequenceState> ModelWorker::state_of(const Parameter& sequence_id) {
  const std::scoped_lock lock(mutex_);
  return batcher_->state_of(sequence_id, clock_.now());
}

void ModelWorker::work() {
  std::unique_lock lock(mutex_);
  while (true) {
    wake_.wait(lock, [this] { return stopping_ || (!idle_ && !held_); });
    if (stopping_) return;
    Dispatch dispatch = batcher_->next(clock_.now());
    if (!dispatch.batch.empty()) {
      lock.unlock();
      std::vector<std::int64_t> rows;
      rows.reserve(dispatch.batch.size());
      for (const Job& job : dispatch.batch) rows.push_back(job.rows);
      if (hooks_.on_batch) hooks_.on_batch(std::move(rows));
      execute_batch(spec_, *model_, resources_, std::move(dispatch.batch));
      lock.lock();
    } else if (dispatch.wake_at) {
      clock_.wait_until(wake_, lock, *dispatch.wake_at);
    } else {
      idle_ = true;
      on_idle_.notify_all();
    }
  }
}

}  // namespace oipcheck
