#include "backends/memory/host_copier.h"

#include <algorithm>
#include <atomic>
#include <cstring>

namespace oipcheck::backends {
namespace {

// Small enough to share a chunk among all threads, large enough to hide the cost of taking one.
constexpr std::size_t kSliceBytes = std::size_t{256} << 10;
constexpr unsigned kMaxThreads = 8;

}  // namespace

void copy_serially(std::span<const Copy> copies) {
  for (const Copy& copy : copies) std::memcpy(copy.to.data, copy.from.data, copy.from.size);
}

// The copies end to end, dealt out in slices to whichever thread asks.
class HostCopier::Job {
 public:
  explicit Job(std::span<const Copy> copies) : copies_(copies) {}

  void work() {
    auto copy = copies_.begin();
    std::size_t copy_start = 0;
    while (true) {
      std::size_t at = next_.fetch_add(kSliceBytes, std::memory_order_relaxed);
      for (const std::size_t end = at + kSliceBytes; at < end;) {
        for (; copy != copies_.end() && copy_start + copy->from.size <= at; ++copy)
          copy_start += copy->from.size;
        if (copy == copies_.end()) return;
        const std::size_t offset = at - copy_start;
        const std::size_t size = std::min(end - at, copy->from.size - offset);
        std::memcpy(copy->to.data + offset, copy->from.data + offset, size);
        at += size;
      }
    }
  }

  std::size_t helpers = 0;  // Under the copier's mutex.

 private:
  std::span<const Copy> copies_;
  std::atomic<std::size_t> next_ = 0;
};

HostCopier::HostCopier() : HostCopier(std::clamp(std::thread::hardware_concurrency(), 1U, kMaxThreads) - 1) {}

HostCopier::~HostCopier() {
  const std::scoped_lock lock(mutex_);
  stopping_ = true;
  on_job_.notify_all();
}

void HostCopier::copy(std::span<const Copy> copies) {
  Job job(copies);
  std::unique_lock lock(mutex_);
  while (helpers_.size() < helper_count_) helpers_.emplace_back([this] { help(); });
  job_ = &job;
  lock.unlock();
  on_job_.notify_all();
  job.work();
  // A helper that wakes too late is not waited for.
  lock.lock();
  if (job_ == &job) job_ = nullptr;
  on_leave_.wait(lock, [&] { return job.helpers == 0; });
}

void HostCopier::help() {
  std::unique_lock lock(mutex_);
  while (true) {
    on_job_.wait(lock, [this] { return stopping_ || job_ != nullptr; });
    if (stopping_) return;
    Job& job = *job_;
    ++job.helpers;
    lock.unlock();
    job.work();
    lock.lock();
    if (job_ == &job) job_ = nullptr;
    if (--job.helpers == 0) on_leave_.notify_all();
  }
}

}  // namespace oipcheck::backends
