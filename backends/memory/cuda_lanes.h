#pragma once

#include <map>
#include <memory>

#include "backends/memory/cuda_calls.h"

namespace oipcheck::backends {

struct DestroyHandle {
  CleanupLog* log = nullptr;

  void operator()(cudaStream_t stream) const {
    log->add(check(cudaStreamDestroy(stream), "cudaStreamDestroy"));
  }
  void operator()(cudaEvent_t event) const { log->add(check(cudaEventDestroy(event), "cudaEventDestroy")); }
};

template <typename Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, DestroyHandle>;

// A lane is one CUDA stream, and the events of its GPU that are free for use.
struct Lane {
  int gpu = 0;
  Owned<cudaStream_t> stream;
  std::vector<Owned<cudaEvent_t>> spare_events;
};

// Keeps idle lanes, so that a device in its steady state creates no stream and no event. It is thread-safe.
class LanePool {
 public:
  explicit LanePool(CleanupLog& log) : log_(log) {}

  Result<Lane> acquire(int gpu) {
    std::unique_lock lock(mutex_);
    if (auto kept = idle_.extract(gpu)) return std::move(kept.mapped());
    lock.unlock();
    cudaStream_t stream = nullptr;
    OIP_TRY(on_gpu(gpu, log_, [&] {
      return check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "cudaStreamCreateWithFlags");
    }));
    return Lane{gpu, {stream, {&log_}}};
  }

  // The lane has no work left.
  void give_back(Lane lane) {
    const int gpu = lane.gpu;
    const std::scoped_lock lock(mutex_);
    idle_.emplace(gpu, std::move(lane));
  }

  void trim() {
    const std::scoped_lock lock(mutex_);
    idle_.clear();
  }

 private:
  CleanupLog& log_;
  std::mutex mutex_;
  std::multimap<int, Lane> idle_;
};

}  // namespace oipcheck::backends
