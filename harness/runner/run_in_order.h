#pragma once

#include <algorithm>
#include <condition_variable>
#include <functional>
#include <map>
#include <mutex>
#include <thread>
#include <vector>

namespace oipcheck::harness {

// Calls `work` with each index below `count`, on up to `jobs` threads, and hands the results to `take` in
// that order, on the calling thread. The threads get only so far ahead, which bounds the results that wait.
// `work` must not throw.
template <typename T>
void run_in_order(std::size_t count, std::size_t jobs, const std::function<T(std::size_t)>& work,
                  const std::function<void(T)>& take) {
  constexpr std::size_t kLeadPerJob = 8;
  std::mutex mutex;
  std::condition_variable_any on_room;
  std::condition_variable on_result;
  std::map<std::size_t, T> finished;
  std::size_t started = 0;
  std::size_t taken = 0;

  const auto serve = [&](const std::stop_token& stop) {
    std::unique_lock lock(mutex);
    const auto has_room = [&] { return started == count || started < taken + kLeadPerJob * jobs; };
    while (on_room.wait(lock, stop, has_room) && started < count && !stop.stop_requested()) {
      const std::size_t index = started++;
      lock.unlock();
      T result = work(index);
      lock.lock();
      finished.emplace(index, std::move(result));
      if (index == taken) on_result.notify_one();
    }
  };
  // If `take` throws, these stop before the variables above go.
  std::vector<std::jthread> threads;
  while (threads.size() < std::min(jobs, count)) threads.emplace_back(serve);

  for (std::size_t index = 0; index < count; ++index) {
    std::unique_lock lock(mutex);
    on_result.wait(lock, [&] { return finished.contains(index); });
    T result = std::move(finished.extract(index).mapped());
    ++taken;
    lock.unlock();
    on_room.notify_one();
    take(std::move(result));
  }
}

}  // namespace oipcheck::harness
