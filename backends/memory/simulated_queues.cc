#include "backends/memory/simulated_queues.h"

#include <algorithm>

#include "backends/memory/simulated_memory.h"

namespace oipcheck::backends {

SimulatedQueues::QueueId SimulatedQueues::create() {
  const std::scoped_lock lock(mutex_);
  return ++last_queue_;
}

SimulatedQueues::Point SimulatedQueues::add(QueueId queue, Work work) {
  const std::scoped_lock lock(mutex_);
  queues_[queue].push_back({++last_serial_, std::move(work)});
  return {queue, last_serial_};
}

SimulatedQueues::Point SimulatedQueues::end_of(QueueId queue) const {
  const std::scoped_lock lock(mutex_);
  return {queue, last_serial_};
}

const SimulatedQueues::Entry* SimulatedQueues::first_before(Point point) const {
  const auto queue = queues_.find(point.queue);
  if (queue == queues_.end() || queue->second.front().serial > point.serial) return nullptr;
  return &queue->second.front();
}

bool SimulatedQueues::has_passed(Point point) const {
  const std::scoped_lock lock(mutex_);
  return first_before(point) == nullptr;
}

void SimulatedQueues::run_until(Point point) {
  std::unique_lock lock(mutex_);
  while (const Entry* first = first_before(point)) {
    if (first->has_started) {
      on_finished_.wait(lock);
      continue;
    }
    std::deque<Entry>& queue = queues_.at(point.queue);
    Entry& entry = queue.front();
    entry.has_started = true;
    for (const Point earlier : std::vector(entry.work.after)) {
      lock.unlock();
      run_until(earlier);
      lock.lock();
    }
    const std::function<void()> run = std::exchange(entry.work.run, {});
    lock.unlock();
    if (run) run();
    lock.lock();
    queue.pop_front();
    if (queue.empty()) queues_.erase(point.queue);
    on_finished_.notify_all();
  }
}

SimulatedQueues::Point SimulatedQueues::running_on(QueueId queue) const {
  const std::scoped_lock lock(mutex_);
  return {queue, queues_.at(queue).front().serial};
}

std::vector<SimulatedQueues::Point> SimulatedQueues::unordered_with(Point work) const {
  const std::scoped_lock lock(mutex_);
  // For each queue, this is the first of its work that is known to wait for `work`.
  std::map<QueueId, std::uint64_t> first_waiting{{work.queue, work.serial}};
  const auto waits_for_it = [&](Point awaited) {
    return first_waiting.contains(awaited.queue) && awaited.serial >= first_waiting[awaited.queue];
  };
  for (bool has_grown = true; std::exchange(has_grown, false);) {
    for (const auto& [id, queue] : queues_) {
      const auto entry = std::ranges::find_if(queue, [&](const Entry& any) {
        return waits_for_it({id, any.serial}) || std::ranges::any_of(any.work.after, waits_for_it);
      });
      if (entry == queue.end() || waits_for_it({id, entry->serial})) continue;
      first_waiting[id] = entry->serial;
      has_grown = true;
    }
  }
  std::vector<Point> ends;
  for (const auto& [id, queue] : queues_) {
    const Point end{id, first_waiting.contains(id) ? first_waiting[id] - 1 : last_serial_};
    if (first_before(end) != nullptr) ends.push_back(end);
  }
  return ends;
}

std::vector<SimulatedQueues::Use> SimulatedQueues::uses_of(ConstView bytes) const {
  const auto touches = [&](ConstView view) { return overlap(view, bytes); };
  const std::scoped_lock lock(mutex_);
  std::vector<Use> uses;
  for (const auto& [id, queue] : queues_) {
    for (const Entry& entry : queue) {
      const bool writes = std::ranges::any_of(entry.work.writes, touches);
      if (writes || std::ranges::any_of(entry.work.reads, touches))
        uses.push_back({{id, entry.serial}, writes, entry.work.describe});
    }
  }
  return uses;
}

void SimulatedQueues::cancel(Point work) {
  const std::scoped_lock lock(mutex_);
  const auto queue = queues_.find(work.queue);
  if (queue == queues_.end()) return;
  const auto entry = std::ranges::find(queue->second, work.serial, &Entry::serial);
  if (entry != queue->second.end()) entry->work = {.after = std::move(entry->work.after)};
}

void SimulatedQueues::cancel_until(Point point) {
  const std::scoped_lock lock(mutex_);
  for (std::vector<Point> points{point}; !points.empty();) {
    const Point end = points.back();
    points.pop_back();
    if (!queues_.contains(end.queue)) continue;
    for (Entry& entry : queues_.at(end.queue)) {
      if (entry.serial > end.serial) break;
      std::ranges::copy(std::exchange(entry.work, {}).after, std::back_inserter(points));
    }
  }
}

bool SimulatedQueues::clear(QueueId queue) {
  const std::scoped_lock lock(mutex_);
  const auto found = queues_.find(queue);
  if (found == queues_.end()) return false;
  std::deque<Entry>& entries = found->second;
  const std::size_t before = entries.size();
  while (!entries.empty() && !entries.back().has_started) entries.pop_back();
  const bool had_any = entries.size() < before;
  if (entries.empty()) queues_.erase(found);
  return had_any;
}

}  // namespace oipcheck::backends
