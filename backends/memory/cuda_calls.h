#pragma once

#include <cuda_runtime_api.h>

#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "backends/tensor/status.h"

// How the CUDA device and its streams call the runtime.
namespace oipcheck::backends {

inline Status check(cudaError_t result, std::string_view call) {
  if (result == cudaSuccess) return {};
  return internal_error("{} failed: {} ({})", call, cudaGetErrorString(result), cudaGetErrorName(result));
}

// Keeps the errors of clean-up, which have nobody to return them to.
class CleanupLog {
 public:
  void add(const Status& status) {
    if (status.ok()) return;
    const std::scoped_lock lock(mutex_);
    messages_.push_back(status.message());
  }

  std::vector<std::string> take() {
    const std::scoped_lock lock(mutex_);
    return std::exchange(messages_, {});
  }

 private:
  std::mutex mutex_;
  std::vector<std::string> messages_;
};

// Runs `action` with `gpu` current, and leaves the calling thread's current GPU as it was.
template <typename Action>
Status on_gpu(int gpu, CleanupLog& log, const Action& action) {
  int previous = 0;
  OIP_TRY(check(cudaGetDevice(&previous), "cudaGetDevice"));
  if (previous == gpu) return action();
  OIP_TRY(check(cudaSetDevice(gpu), "cudaSetDevice"));
  Status status = action();
  log.add(check(cudaSetDevice(previous), "cudaSetDevice"));
  return status;
}

}  // namespace oipcheck::backends
