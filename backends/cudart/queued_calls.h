// These are the functions of the API that use a default stream. Each has a twin for code that is compiled
// with
// --default-stream per-thread.
#pragma once

#include "backends/cudart/cuda_types.h"

// NOLINTBEGIN(readability-identifier-naming, bugprone-reserved-identifier)
namespace oipcheck::backends::cudart {

OIP_CUDA_API Error cudaMemcpy(void* to, const void* from, std::size_t size, CopyKind kind);
OIP_CUDA_API Error cudaMemcpyAsync(void* to, const void* from, std::size_t size, CopyKind kind,
                                   StreamHandle stream);
OIP_CUDA_API Error cudaMemcpy2D(void* to, std::size_t to_pitch, const void* from, std::size_t from_pitch,
                                std::size_t width, std::size_t height, CopyKind kind);
OIP_CUDA_API Error cudaMemcpy2DAsync(void* to, std::size_t to_pitch, const void* from, std::size_t from_pitch,
                                     std::size_t width, std::size_t height, CopyKind kind,
                                     StreamHandle stream);
OIP_CUDA_API Error cudaMemcpyToSymbol(const void* symbol, const void* from, std::size_t size,
                                      std::size_t offset, CopyKind kind);
OIP_CUDA_API Error cudaMemcpyToSymbolAsync(const void* symbol, const void* from, std::size_t size,
                                           std::size_t offset, CopyKind kind, StreamHandle stream);
OIP_CUDA_API Error cudaMemcpyFromSymbol(void* to, const void* symbol, std::size_t size, std::size_t offset,
                                        CopyKind kind);
OIP_CUDA_API Error cudaMemcpyFromSymbolAsync(void* to, const void* symbol, std::size_t size,
                                             std::size_t offset, CopyKind kind, StreamHandle stream);
OIP_CUDA_API Error cudaMemset(void* to, int value, std::size_t size);
OIP_CUDA_API Error cudaMemsetAsync(void* to, int value, std::size_t size, StreamHandle stream);
OIP_CUDA_API Error cudaMallocAsync(void** address, std::size_t size, StreamHandle stream);
OIP_CUDA_API Error cudaFreeAsync(void* address, StreamHandle stream);
OIP_CUDA_API Error cudaStreamSynchronize(StreamHandle stream);
OIP_CUDA_API Error cudaStreamQuery(StreamHandle stream);
OIP_CUDA_API Error cudaStreamWaitEvent(StreamHandle stream, EventHandle event, unsigned flags);
OIP_CUDA_API Error cudaStreamAddCallback(StreamHandle stream, StreamCallback callback, void* data,
                                         unsigned flags);
OIP_CUDA_API Error cudaEventRecord(EventHandle event, StreamHandle stream);
OIP_CUDA_API Error cudaLaunchHostFunc(StreamHandle stream, HostFunction function, void* data);
OIP_CUDA_API Error cudaLaunchKernel(const void* function, Dim3 grid, Dim3 block, void** arguments,
                                    std::size_t shared_bytes, StreamHandle stream);

}  // namespace oipcheck::backends::cudart
// NOLINTEND(readability-identifier-naming, bugprone-reserved-identifier)
