#pragma once

// These are the threads that a listener's connections run on. A connection holds one for as long as it is
// open, so a fixed pool would starve clients and deadlock a batch that waits for them. These start on demand,
// and end when there is nothing to do, so that the rest of the server can have their memory. Call it from one
// thread.

#include <condition_variable>
#include <deque>
#include <functional>
#include <list>
#include <mutex>
#include <thread>

#include "backends/tensor/status.h"

namespace oipcheck::mocks {

class ConnectionThreads {
 public:
  // A task must not throw.
  using Task = std::function<void()>;

  ConnectionThreads() = default;
  ConnectionThreads(const ConnectionThreads&) = delete;
  ConnectionThreads& operator=(const ConnectionThreads&) = delete;
  // Waits until every task has run.
  ~ConnectionThreads();

  // Runs the task on a new thread. If that does not start, the task is dropped.
  Status run(Task task);

  // Starts a thread that stays, so that queue() works even when the system has no more threads to give.
  Status start_reserve();
  // Runs the task as soon as a thread is free. It starts one if it can, and if there are fewer than so many.
  void queue(Task task, std::size_t max_threads);

 private:
  using Threads = std::list<std::thread>;

  // The caller holds the lock for these three.
  Status add_thread(Task first);
  void run_queued_tasks(std::unique_lock<std::mutex>& lock);
  std::thread retire(Threads::iterator self);

  std::mutex mutex_;
  std::condition_variable on_task_;
  std::condition_variable on_retired_;
  std::deque<Task> queued_;
  Threads running_;
  std::thread last_retired_;  // A thread cannot join itself, so each joins the one that ended before it.
  std::thread reserve_;
  bool stopping_ = false;
};

}  // namespace oipcheck::mocks
