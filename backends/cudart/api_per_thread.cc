// Code that is compiled with --default-stream per-thread calls these in the place of the plain names.
#include "backends/cudart/queued_calls.h"
#include "backends/cudart/runtime.h"

// NOLINTBEGIN(readability-identifier-naming, bugprone-reserved-identifier)
namespace oipcheck::backends::cudart {
namespace {

template <typename... Arguments>
Error on_own_stream(Error (*function)(Arguments...), Arguments... arguments) {
  this_thread().defaults_to_own_stream = true;
  const Error error = function(arguments...);
  this_thread().defaults_to_own_stream = false;
  return error;
}

}  // namespace

OIP_CUDA_API Error cudaMemcpy_ptds(void* to, const void* from, std::size_t size, CopyKind kind) {
  return on_own_stream(cudaMemcpy, to, from, size, kind);
}

OIP_CUDA_API Error cudaMemcpyAsync_ptsz(void* to, const void* from, std::size_t size, CopyKind kind,
                                        StreamHandle stream) {
  return on_own_stream(cudaMemcpyAsync, to, from, size, kind, stream);
}

OIP_CUDA_API Error cudaMemcpy2D_ptds(void* to, std::size_t to_pitch, const void* from, std::size_t from_pitch,
                                     std::size_t width, std::size_t height, CopyKind kind) {
  return on_own_stream(cudaMemcpy2D, to, to_pitch, from, from_pitch, width, height, kind);
}

OIP_CUDA_API Error cudaMemcpy2DAsync_ptsz(void* to, std::size_t to_pitch, const void* from,
                                          std::size_t from_pitch, std::size_t width, std::size_t height,
                                          CopyKind kind, StreamHandle stream) {
  return on_own_stream(cudaMemcpy2DAsync, to, to_pitch, from, from_pitch, width, height, kind, stream);
}

OIP_CUDA_API Error cudaMemcpyToSymbol_ptds(const void* symbol, const void* from, std::size_t size,
                                           std::size_t offset, CopyKind kind) {
  return on_own_stream(cudaMemcpyToSymbol, symbol, from, size, offset, kind);
}

OIP_CUDA_API Error cudaMemcpyToSymbolAsync_ptsz(const void* symbol, const void* from, std::size_t size,
                                                std::size_t offset, CopyKind kind, StreamHandle stream) {
  return on_own_stream(cudaMemcpyToSymbolAsync, symbol, from, size, offset, kind, stream);
}

OIP_CUDA_API Error cudaMemcpyFromSymbol_ptds(void* to, const void* symbol, std::size_t size,
                                             std::size_t offset, CopyKind kind) {
  return on_own_stream(cudaMemcpyFromSymbol, to, symbol, size, offset, kind);
}

OIP_CUDA_API Error cudaMemcpyFromSymbolAsync_ptsz(void* to, const void* symbol, std::size_t size,
                                                  std::size_t offset, CopyKind kind, StreamHandle stream) {
  return on_own_stream(cudaMemcpyFromSymbolAsync, to, symbol, size, offset, kind, stream);
}

OIP_CUDA_API Error cudaMemset_ptds(void* to, int value, std::size_t size) {
  return on_own_stream(cudaMemset, to, value, size);
}

OIP_CUDA_API Error cudaMemsetAsync_ptsz(void* to, int value, std::size_t size, StreamHandle stream) {
  return on_own_stream(cudaMemsetAsync, to, value, size, stream);
}

OIP_CUDA_API Error cudaMallocAsync_ptsz(void** address, std::size_t size, StreamHandle stream) {
  return on_own_stream(cudaMallocAsync, address, size, stream);
}

OIP_CUDA_API Error cudaFreeAsync_ptsz(void* address, StreamHandle stream) {
  return on_own_stream(cudaFreeAsync, address, stream);
}

OIP_CUDA_API Error cudaStreamSynchronize_ptsz(StreamHandle stream) {
  return on_own_stream(cudaStreamSynchronize, stream);
}

OIP_CUDA_API Error cudaStreamQuery_ptsz(StreamHandle stream) {
  return on_own_stream(cudaStreamQuery, stream);
}

OIP_CUDA_API Error cudaStreamWaitEvent_ptsz(StreamHandle stream, EventHandle event, unsigned flags) {
  return on_own_stream(cudaStreamWaitEvent, stream, event, flags);
}

OIP_CUDA_API Error cudaStreamAddCallback_ptsz(StreamHandle stream, StreamCallback callback, void* data,
                                              unsigned flags) {
  return on_own_stream(cudaStreamAddCallback, stream, callback, data, flags);
}

OIP_CUDA_API Error cudaEventRecord_ptsz(EventHandle event, StreamHandle stream) {
  return on_own_stream(cudaEventRecord, event, stream);
}

OIP_CUDA_API Error cudaLaunchHostFunc_ptsz(StreamHandle stream, HostFunction function, void* data) {
  return on_own_stream(cudaLaunchHostFunc, stream, function, data);
}

OIP_CUDA_API Error cudaLaunchKernel_ptsz(const void* function, Dim3 grid, Dim3 block, void** arguments,
                                         std::size_t shared_bytes, StreamHandle stream) {
  return on_own_stream(cudaLaunchKernel, function, grid, block, arguments, shared_bytes, stream);
}

OIP_CUDA_API Error __cudaLaunchKernel_ptsz(const void* function, Dim3 grid, Dim3 block, void** arguments,
                                           std::size_t shared_bytes, StreamHandle stream) {
  return on_own_stream(cudaLaunchKernel, function, grid, block, arguments, shared_bytes, stream);
}

}  // namespace oipcheck::backends::cudart
// NOLINTEND(readability-identifier-naming, bugprone-reserved-identifier)
