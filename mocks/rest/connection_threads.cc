#include "mocks/rest/connection_threads.h"

#include "backends/system/start_thread.h"

namespace oipcheck::mocks {

ConnectionThreads::~ConnectionThreads() {
  std::unique_lock lock(mutex_);
  stopping_ = true;
  on_task_.notify_all();
  on_retired_.wait(lock, [this] { return running_.empty(); });
  lock.unlock();
  if (last_retired_.joinable()) last_retired_.join();
  if (reserve_.joinable()) reserve_.join();
}

Status ConnectionThreads::run(Task task) {
  const std::scoped_lock lock(mutex_);
  return add_thread(std::move(task));
}

Status ConnectionThreads::start_reserve() {
  OIP_ASSIGN(reserve_, start_thread([this] {
               std::unique_lock lock(mutex_);
               while (!stopping_ || !queued_.empty()) {
                 on_task_.wait(lock, [this] { return stopping_ || !queued_.empty(); });
                 run_queued_tasks(lock);
               }
             }));
  return {};
}

void ConnectionThreads::queue(Task task, std::size_t max_threads) {
  const std::scoped_lock lock(mutex_);
  if (running_.size() < max_threads && add_thread(task).ok()) return;
  queued_.push_back(std::move(task));
  on_task_.notify_one();
}

Status ConnectionThreads::add_thread(Task first) {
  // The thread's place is made first, since nothing may throw once it runs.
  Threads added(1);
  auto work = [this, self = added.begin(), first = std::move(first)] {
    first();
    std::unique_lock lock(mutex_);
    run_queued_tasks(lock);
    std::thread previous = retire(self);
    lock.unlock();
    if (previous.joinable()) previous.join();
  };
  OIP_ASSIGN(added.front(), start_thread(std::move(work)));
  running_.splice(running_.end(), added);
  return {};
}

void ConnectionThreads::run_queued_tasks(std::unique_lock<std::mutex>& lock) {
  while (!queued_.empty()) {
    const Task task = std::move(queued_.front());
    queued_.pop_front();
    lock.unlock();
    task();
    lock.lock();
  }
}

// Returns the thread that retired before, for the caller to join.
std::thread ConnectionThreads::retire(Threads::iterator self) {
  std::thread previous = std::exchange(last_retired_, std::move(*self));
  running_.erase(self);
  on_retired_.notify_all();
  return previous;
}

}  // namespace oipcheck::mocks
