#include "backends/memory/cuda_device.h"

#include <atomic>
#include <set>

#include "backends/memory/cuda_segment.h"
#include "backends/memory/cuda_stream.h"
#include "backends/memory/launch_copy_kernel.h"
#include "backends/tensor/text.h"

namespace oipcheck::backends {
namespace {

class CudaDevice final : public Device {
 public:
  explicit CudaDevice(int gpu_count) : gpu_count_(gpu_count) {}

  DeviceKind kind() const override { return DeviceKind::kCuda; }
  int gpu_count() const override { return gpu_count_; }

  std::unique_ptr<Stream> create_stream() override { return make_cuda_stream(lanes_, host_copier_, log_); }

  SegmentResult create_segment(std::size_t size_bytes) override { return create_cuda_segment(size_bytes); }

  std::vector<std::string> audit() override {
    lanes_.trim();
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

  SegmentResult open_segment_on(const std::string& handle, int gpu) override {
    return open_cuda_segment(handle, gpu);
  }

  int gpu_count_;
  std::atomic<std::size_t> live_blocks_ = 0;
  CleanupLog log_;
  LanePool lanes_{log_};
  HostCopier host_copier_;
};

std::string format_version(int version) { return fmt::format("{}.{}", version / 1000, version % 1000 / 10); }

Result<int> count_gpus() {
  int count = 0;
  const cudaError_t result = cudaGetDeviceCount(&count);
  if (result == cudaErrorInsufficientDriver) {
    int driver = 0;
    OIP_TRY(check(cudaDriverGetVersion(&driver), "cudaDriverGetVersion"));
    if (driver == 0) return unavailable("there is no NVIDIA driver");
    return unavailable("the driver is for CUDA {}, which is too old for this build's CUDA {}",
                       format_version(driver), format_version(CUDART_VERSION));
  }
  OIP_TRY(check(result, "cudaGetDeviceCount"));
  if (count == 0) return unavailable("CUDA sees none");
  return count;
}

// Returns a number such as 90 for compute capability 9.0.
Result<int> architecture_of(int gpu) {
  int major = 0;
  int minor = 0;
  OIP_TRY(check(cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, gpu),
                "cudaDeviceGetAttribute"));
  OIP_TRY(check(cudaDeviceGetAttribute(&minor, cudaDevAttrComputeCapabilityMinor, gpu),
                "cudaDeviceGetAttribute"));
  return 10 * major + minor;
}

// Counts the GPUs up to the first that cannot run the kernel. Loading it takes a context, which costs
// hundreds of megabytes, so it is tried once for each architecture.
Result<int> count_usable_gpus() {
  OIP_ASSIGN(const int count, count_gpus());
  std::set<int> tried;
  CleanupLog log;
  for (int gpu = 0; gpu < count; ++gpu) {
    OIP_ASSIGN(const int architecture, architecture_of(gpu));
    if (!tried.insert(architecture).second) continue;
    const Status loaded = on_gpu(gpu, log, [] { return check(load_copy_kernel(), "cudaFuncGetAttributes"); });
    if (loaded.ok()) continue;
    if (gpu > 0) return gpu;
    return unavailable("this build's kernel does not load on the first GPU, whose architecture is {}: {}",
                       architecture, loaded.message());
  }
  if (const std::vector<std::string> faults = log.take(); !faults.empty())
    return unavailable("{}", faults.front());
  return count;
}

}  // namespace

Result<std::unique_ptr<Device>> make_cuda_device() {
  const Result<int> gpu_count = count_usable_gpus();
  if (!gpu_count.ok()) return unavailable("no GPU: {}", gpu_count.status().message());
  return std::unique_ptr<Device>(std::make_unique<CudaDevice>(*gpu_count));
}

Result<std::string> first_gpu_name() {
  OIP_TRY(count_gpus().status());
  cudaDeviceProp properties{};
  OIP_TRY(check(cudaGetDeviceProperties(&properties, 0), "cudaGetDeviceProperties"));
  return std::string(properties.name);
}

}  // namespace oipcheck::backends
