#include "backends/memory/cuda_device.h"

#include <cuda_runtime_api.h>

#include <atomic>
#include <cstring>
#include <mutex>

#include "backends/tensor/text.h"

namespace oipcheck {
namespace {

Status check(cudaError_t result, std::string_view call) {
  if (result == cudaSuccess) return {};
  return internal_error("{} failed: {} ({})", call, cudaGetErrorString(result), cudaGetErrorName(result));
}

// Keeps the errors of destructors, which have nobody to return them to.
class CleanupLog {
 public:
  void add(const Status& status) {
    const std::scoped_lock lock(mutex_);
    if (!status.ok()) messages_.push_back(status.message());
  }

  std::vector<std::string> take() {
    const std::scoped_lock lock(mutex_);
    return std::exchange(messages_, {});
  }

 private:
  std::mutex mutex_;
  std::vector<std::string> messages_;
};

class CudaStream final : public Stream {
 public:
  CudaStream(cudaStream_t stream, CleanupLog& log) : stream_(stream), log_(log) {}
  CudaStream(const CudaStream&) = delete;
  CudaStream& operator=(const CudaStream&) = delete;

  ~CudaStream() override {
    log_.add(wait());
    log_.add(check(cudaStreamDestroy(stream_), "cudaStreamDestroy"));
  }

  Status wait() override { return check(cudaStreamSynchronize(stream_), "cudaStreamSynchronize"); }

 private:
  Status start_copy(ConstView from, View to) override {
    if (!is_queued(from.location, to.location)) {
      std::memcpy(to.data, from.data, from.size);
      return {};
    }
    // With unified addressing the runtime infers the direction, between two GPUs as well.
    return check(cudaMemcpyAsync(to.data, from.data, from.size, cudaMemcpyDefault, stream_),
                 "cudaMemcpyAsync");
  }

  cudaStream_t stream_;
  CleanupLog& log_;
};

class CudaDevice final : public Device {
 public:
  explicit CudaDevice(int gpu_count) : gpu_count_(gpu_count) {}

  int gpu_count() const override { return gpu_count_; }

  Result<std::unique_ptr<Stream>> create_stream() override {
    cudaStream_t stream = nullptr;
    OIP_TRY(check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "cudaStreamCreateWithFlags"));
    return std::unique_ptr<Stream>(std::make_unique<CudaStream>(stream, log_));
  }

  std::vector<std::string> audit() override {
    std::vector<std::string> faults = log_.take();
    if (live_blocks_ > 0) faults.push_back(count_of(live_blocks_, "CUDA block") + " never freed");
    return faults;
  }

 private:
  Result<Buffer> allocate_block(Location location, std::size_t size_bytes) override {
    if (location == kCpu) return allocate_cpu(size_bytes);
    void* data = nullptr;
    // Portable, so that every GPU treats the block as pinned.
    OIP_TRY(location.on_gpu()
                ? allocate_on_gpu(location.gpu, size_bytes, data)
                : check(cudaHostAlloc(&data, size_bytes, cudaHostAllocPortable), "cudaHostAlloc"));
    ++live_blocks_;
    return Buffer({static_cast<char*>(data), size_bytes, location}, [this, data, location] {
      log_.add(location.on_gpu() ? check(cudaFree(data), "cudaFree")
                                 : check(cudaFreeHost(data), "cudaFreeHost"));
      --live_blocks_;
    });
  }

  // Leaves the calling thread's current GPU as it was.
  Status allocate_on_gpu(int gpu, std::size_t size_bytes, void*& data) {
    int previous = 0;
    OIP_TRY(check(cudaGetDevice(&previous), "cudaGetDevice"));
    OIP_TRY(check(cudaSetDevice(gpu), "cudaSetDevice"));
    Status status = check(cudaMalloc(&data, size_bytes), "cudaMalloc");
    log_.add(check(cudaSetDevice(previous), "cudaSetDevice"));
    return status;
  }

  int gpu_count_;
  std::atomic<std::size_t> live_blocks_ = 0;
  CleanupLog log_;
};

}  // namespace

Result<std::unique_ptr<Device>> make_cuda_device() {
  int gpu_count = 0;
  const Status status = check(cudaGetDeviceCount(&gpu_count), "cudaGetDeviceCount");
  if (!status.ok()) return unavailable("no GPU: {}", status.message());
  if (gpu_count == 0) return unavailable("no GPU: CUDA sees none");
  return std::unique_ptr<Device>(std::make_unique<CudaDevice>(gpu_count));
}

}  // namespace oipcheck
