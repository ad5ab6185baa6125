// This header is for tests that call the stand-in through NVIDIA's own headers.
#pragma once

#include <cuda_runtime_api.h>
#include <gtest/gtest.h>

#include <span>

#define EXPECT_CUDA(call) EXPECT_EQ((call), cudaSuccess)

namespace oipcheck::backends {

// An array in the memory of the current GPU, or in pinned memory.
template <typename T>
class CudaArray {
 public:
  enum class Memory : std::uint8_t { kGpu, kPinned };

  explicit CudaArray(const std::vector<T>& values, Memory memory = Memory::kGpu)
      : size_(values.size()), memory_(memory) {
    void* address = nullptr;
    EXPECT_CUDA(memory == Memory::kGpu ? cudaMalloc(&address, size_ * sizeof(T))
                                       : cudaMallocHost(&address, size_ * sizeof(T)));
    data_ = static_cast<T*>(address);
    EXPECT_CUDA(cudaMemcpy(data_, values.data(), size_ * sizeof(T), cudaMemcpyDefault));
    EXPECT_CUDA(cudaDeviceSynchronize());
  }
  CudaArray(const CudaArray&) = delete;
  CudaArray& operator=(const CudaArray&) = delete;
  ~CudaArray() { EXPECT_CUDA(memory_ == Memory::kGpu ? cudaFree(data_) : cudaFreeHost(data_)); }

  T* data() const { return data_; }

  // This waits for the default stream.
  std::vector<T> download() const {
    std::vector<T> values(size_);
    EXPECT_CUDA(cudaMemcpy(values.data(), data_, size_ * sizeof(T), cudaMemcpyDefault));
    return values;
  }

 private:
  T* data_ = nullptr;
  std::size_t size_;
  Memory memory_;
};

}  // namespace oipcheck::backends
