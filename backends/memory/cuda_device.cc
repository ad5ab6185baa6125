#include "backends/memory/cuda_device.h"

#include <atomic>

#include "backends/memory/cuda_stream.h"
#include "backends/tensor/text.h"

namespace oipcheck::backends {
namespace {

class CudaDevice final : public Device {
 public:
  explicit CudaDevice(int gpu_count) : gpu_count_(gpu_count) {}

  int gpu_count() const override { return gpu_count_; }

  std::unique_ptr<Stream> create_stream() override { return make_cuda_stream(host_copier_, log_); }

  std::vector<std::string> audit() override {
    std::vector<std::string> faults = log_.take();
    if (live_blocks_ > 0) faults.push_back(count_of(live_blocks_, "CUDA block") + " never freed");
    return faults;
  }

 private:
  Result<Buffer> allocate_block(Location location, std::size_t size_bytes) override {
    if (location == kCpu) return allocate_cpu(size_bytes);
    void* data = nullptr;
    if (location.on_gpu()) {
      OIP_TRY(on_gpu(location.gpu, log_, [&] { return check(cudaMalloc(&data, size_bytes), "cudaMalloc"); }));
    } else {
      // So that a kernel on any GPU can reach the block.
      OIP_TRY(check(cudaHostAlloc(&data, size_bytes, cudaHostAllocPortable | cudaHostAllocMapped),
                    "cudaHostAlloc"));
    }
    ++live_blocks_;
    return Buffer({static_cast<char*>(data), size_bytes, location}, [this, data, location] {
      log_.add(location.on_gpu() ? check(cudaFree(data), "cudaFree")
                                 : check(cudaFreeHost(data), "cudaFreeHost"));
      --live_blocks_;
    });
  }

  int gpu_count_;
  std::atomic<std::size_t> live_blocks_ = 0;
  CleanupLog log_;
  HostCopier host_copier_;
};

}  // namespace

Result<std::unique_ptr<Device>> make_cuda_device() {
  int gpu_count = 0;
  const Status status = check(cudaGetDeviceCount(&gpu_count), "cudaGetDeviceCount");
  if (!status.ok()) return unavailable("no GPU: {}", status.message());
  if (gpu_count == 0) return unavailable("no GPU: CUDA sees none");
  return std::unique_ptr<Device>(std::make_unique<CudaDevice>(gpu_count));
}

Result<std::string> first_gpu_name() {
  cudaDeviceProp properties{};
  OIP_TRY(check(cudaGetDeviceProperties(&properties, 0), "cudaGetDeviceProperties"));
  return std::string(properties.name);
}

}  // namespace oipcheck::backends
