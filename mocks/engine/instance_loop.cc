#include "mocks/engine/instance_loop.h"

#include "backends/system/start_thread.h"

namespace oipcheck::mocks {

// The waiter is woken under the lock, since the task may lead to this object's end.
void InstanceLoop::post(std::function<void()> task, backends::Duration delay) {
  const std::scoped_lock lock(mutex_);
  if (closed_) return;
  tasks_.emplace(clock_.now() + delay, std::move(task));
  // If no thread can be had, the task waits for the next request, which reports that or gets one.
  if (start_if_needed().ok()) waiter_->wake();
}

void InstanceLoop::set_turn(TakeTurn take_turn) {
  const std::scoped_lock lock(mutex_);
  take_turn_ = std::move(take_turn);
}

Status InstanceLoop::start() {
  const std::scoped_lock lock(mutex_);
  return start_if_needed();
}

Status InstanceLoop::start_if_needed() {
  if (thread_.joinable() || closed_) return {};
  OIP_ASSIGN(thread_, start_thread([this] { work(); }));
  return {};
}

void InstanceLoop::wake() {
  const std::scoped_lock lock(mutex_);
  if (thread_.joinable() && !closed_) waiter_->wake();
}

void InstanceLoop::hurry() {
  std::unique_lock lock(mutex_);
  hurries_ = true;
  lock.unlock();
  wake();
}

void InstanceLoop::end_present_delays() {
  std::unique_lock lock(mutex_);
  if (tasks_.empty()) return;
  const Instant now = clock_.now();
  for (auto& [due, task] : std::exchange(tasks_, {})) tasks_.emplace(std::min(due, now), std::move(task));
  lock.unlock();
  wake();
}

void InstanceLoop::close() {
  std::unique_lock lock(mutex_);
  if (std::exchange(closed_, true)) return;
  if (thread_.joinable()) {
    waiter_->wake();
    lock.unlock();
    thread_.join();
    lock.lock();
  }
  const auto dropped = std::exchange(tasks_, {});
  waiter_.reset();
  lock.unlock();
}

void InstanceLoop::work() {
  std::optional<Instant> deadline;
  while (true) {
    waiter_->wait(deadline);
    std::unique_lock lock(mutex_);
    if (closed_) return;
    std::vector<std::function<void()>> due;
    while (!tasks_.empty() && (hurries_ || tasks_.begin()->first <= clock_.now()))
      due.push_back(std::move(tasks_.extract(tasks_.begin()).mapped()));
    const TakeTurn take_turn = take_turn_;
    lock.unlock();

    for (std::function<void()>& task : due) std::exchange(task, {})();
    deadline = take_turn ? take_turn() : std::nullopt;

    lock.lock();
    if (!tasks_.empty()) deadline = std::min(deadline.value_or(Instant::max()), tasks_.begin()->first);
  }
}

}  // namespace oipcheck::mocks
