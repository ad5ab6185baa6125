#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace oipcheck {

// An HTTP connection holds a thread for as long as it is open, so a fixed pool starves clients and
// deadlocks a batch that waits for them. This one grows on demand; past its limit, tasks wait.
class ConnectionThreads {
 public:
  explicit ConnectionThreads(std::size_t max_threads) : max_threads_(max_threads) {}
  ~ConnectionThreads() { join(); }

  // Call both from one thread.
  void run(std::function<void()> task);
  void join();

 private:
  void work();

  std::size_t max_threads_;
  std::vector<std::thread> threads_;
  std::mutex mutex_;
  std::condition_variable wake_;
  std::deque<std::function<void()>> tasks_;
  std::size_t idle_threads_ = 0;
  bool stopping_ = false;
};

}  // namespace oipcheck
