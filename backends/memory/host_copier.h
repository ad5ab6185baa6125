#pragma once

#include <condition_variable>
#include <mutex>
#include <thread>
#include <vector>

#include "backends/memory/stream.h"

namespace oipcheck::backends {

// On the calling thread.
void copy_serially(std::span<const Copy> copies);

// Copies within host memory on several threads, the caller's among them: one core cannot keep up with a
// GPU's bus. Thread-safe. The helper threads start on first use.
class HostCopier {
 public:
  HostCopier();
  explicit HostCopier(std::size_t helper_count) : helper_count_(helper_count) {}
  ~HostCopier();

  void copy(std::span<const Copy> copies);

 private:
  class Job;

  void help();

  std::size_t helper_count_;
  std::mutex mutex_;
  std::condition_variable on_job_;
  std::condition_variable on_leave_;
  Job* job_ = nullptr;  // The latest that may have work left.
  bool stopping_ = false;
  std::vector<std::jthread> helpers_;
};

}  // namespace oipcheck::backends
