#include "backends/memory/cuda_segment.h"

#include <cuda.h>

#include <cstdio>
#include <cstring>

#include "backends/memory/cuda_calls.h"
#include "backends/tensor/datatype.h"

namespace oipcheck::backends {
namespace {

// Only the driver knows how large an allocation is.
Result<std::size_t> bytes_from(void* data) {
  void* function = nullptr;
#if CUDART_VERSION >= 12050
  OIP_TRY(check(cudaGetDriverEntryPointByVersion("cuMemGetAddressRange", &function, 12000, cudaEnableDefault),
                "cudaGetDriverEntryPointByVersion"));
#else
  OIP_TRY(check(cudaGetDriverEntryPoint("cuMemGetAddressRange", &function, cudaEnableDefault),
                "cudaGetDriverEntryPoint"));
#endif
  const auto address = reinterpret_cast<CUdeviceptr>(data);
  CUdeviceptr base = 0;
  std::size_t size = 0;
  if (function == nullptr ||
      reinterpret_cast<decltype(&cuMemGetAddressRange)>(function)(&base, &size, address) != CUDA_SUCCESS)
    return internal_error("cuMemGetAddressRange failed");
  return static_cast<std::size_t>(base + size - address);
}

class CudaSegment final : public SharedSegment {
 public:
  explicit CudaSegment(int gpu) : gpu_(gpu) {}
  CudaSegment(const CudaSegment&) = delete;
  CudaSegment& operator=(const CudaSegment&) = delete;

  ~CudaSegment() override {
    if (data_ == nullptr) return;
    log_.add(on_gpu(gpu_, log_, [this] {
      return owned_ ? check(cudaFree(data_), "cudaFree")
                    : check(cudaIpcCloseMemHandle(data_), "cudaIpcCloseMemHandle");
    }));
    for (const std::string& message : log_.take()) fmt::print(stderr, "oipcheck: {}\n", message);
  }

  Status create(std::size_t size_bytes) {
    owned_ = true;
    size_ = size_bytes;
    return on_gpu(gpu_, log_, [this]() -> Status {
      cudaIpcMemHandle_t handle{};
      OIP_TRY(check(cudaMalloc(&data_, size_), "cudaMalloc"));
      OIP_TRY(check(cudaIpcGetMemHandle(&handle, data_), "cudaIpcGetMemHandle"));
      store(handle, handle_);
      return {};
    });
  }

  Status open(const std::string& handle) {
    handle_ = handle;
    return on_gpu(gpu_, log_, [this]() -> Status {
      OIP_TRY(check(
          cudaIpcOpenMemHandle(&data_, load<cudaIpcMemHandle_t>(handle_), cudaIpcMemLazyEnablePeerAccess),
          "cudaIpcOpenMemHandle"));
      OIP_ASSIGN(size_, bytes_from(data_));
      return {};
    });
  }

  const std::string& handle() const override { return handle_; }
  std::size_t size_bytes() const override { return size_; }

 private:
  Status copy_out(std::size_t offset, View to) const override { return copy(to.data, at(offset), to.size); }
  Status copy_in(ConstView from, std::size_t offset) const override {
    return copy(at(offset), from.data, from.size);
  }

  char* at(std::size_t offset) const { return static_cast<char*>(data_) + offset; }

  // A copy from pageable memory may return before its bytes are on the GPU.
  Status copy(void* to, const void* from, std::size_t size) const {
    return on_gpu(gpu_, log_, [&]() -> Status {
      OIP_TRY(check(cudaMemcpy(to, from, size, cudaMemcpyDefault), "cudaMemcpy"));
      return check(cudaStreamSynchronize(nullptr), "cudaStreamSynchronize");
    });
  }

  int gpu_;
  bool owned_ = false;
  void* data_ = nullptr;
  std::size_t size_ = 0;
  std::string handle_;
  mutable CleanupLog log_;
};

}  // namespace

SegmentResult create_cuda_segment(std::size_t size_bytes) {
  auto segment = std::make_unique<CudaSegment>(0);
  OIP_TRY(segment->create(size_bytes));
  return std::unique_ptr<SharedSegment>(std::move(segment));
}

SegmentResult open_cuda_segment(const std::string& handle, int gpu) {
  static_assert(sizeof(cudaIpcMemHandle_t) == kIpcHandleBytes);
  auto segment = std::make_unique<CudaSegment>(gpu);
  if (const Status status = segment->open(handle); !status.ok())
    return invalid_argument("{}", status.message());
  return std::unique_ptr<SharedSegment>(std::move(segment));
}

}  // namespace oipcheck::backends
