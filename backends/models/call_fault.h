#pragma once

#include <array>
#include <span>
#include <string>
#include <string_view>

// A CallFault makes one call of a backend fail, to Triton's API or to the stand-in for the CUDA runtime.
namespace oipcheck::backends {

// The functions of Triton's API are named without "TRITONBACKEND_".
inline constexpr auto kFailableCalls =
    std::to_array<std::string_view>({"MemoryManagerAllocate",
                                     "OutputBuffer",
                                     "StateBuffer",
                                     "ResponseNew",
                                     "ResponseOutput",
                                     "ResponseSend",
                                     "cudaMalloc",
                                     "cudaMallocAsync",
                                     "cudaMallocHost",
                                     "cudaHostAlloc",
                                     "cudaMallocManaged",
                                     "cudaMallocPitch",
                                     "cudaDeviceCanAccessPeer",
                                     "cudaDeviceDisablePeerAccess",
                                     "cudaDeviceEnablePeerAccess",
                                     "cudaDeviceGetAttribute",
                                     "cudaDeviceGetStreamPriorityRange",
                                     "cudaDeviceSynchronize",
                                     "cudaDriverGetVersion",
                                     "cudaEventCreate",
                                     "cudaEventCreateWithFlags",
                                     "cudaEventDestroy",
                                     "cudaEventElapsedTime",
                                     "cudaEventQuery",
                                     "cudaEventRecord",
                                     "cudaEventSynchronize",
                                     "cudaFree",
                                     "cudaFreeAsync",
                                     "cudaFreeHost",
                                     "cudaFuncGetAttributes",
                                     "cudaFuncSetAttribute",
                                     "cudaOccupancyMaxActiveBlocksPerMultiprocessor",
                                     "cudaGetDevice",
                                     "cudaGetDeviceCount",
                                     "cudaGetDeviceProperties",
                                     "cudaGetDriverEntryPoint",
                                     "cudaGetDriverEntryPointByVersion",
                                     "cudaGetSymbolAddress",
                                     "cudaHostGetDevicePointer",
                                     "cudaHostRegister",
                                     "cudaHostUnregister",
                                     "cudaIpcCloseMemHandle",
                                     "cudaIpcGetMemHandle",
                                     "cudaIpcOpenMemHandle",
                                     "cudaLaunchHostFunc",
                                     "cudaLaunchKernel",
                                     "cudaMemGetInfo",
                                     "cudaMemcpy",
                                     "cudaMemcpy2D",
                                     "cudaMemcpy2DAsync",
                                     "cudaMemcpyAsync",
                                     "cudaMemcpyFromSymbol",
                                     "cudaMemcpyFromSymbolAsync",
                                     "cudaMemcpyPeer",
                                     "cudaMemcpyPeerAsync",
                                     "cudaMemcpyToSymbol",
                                     "cudaMemcpyToSymbolAsync",
                                     "cudaMemset",
                                     "cudaMemsetAsync",
                                     "cudaPointerGetAttributes",
                                     "cudaSetDevice",
                                     "cudaSetDeviceFlags",
                                     "cudaStreamAddCallback",
                                     "cudaStreamCreate",
                                     "cudaStreamCreateWithFlags",
                                     "cudaStreamCreateWithPriority",
                                     "cudaStreamDestroy",
                                     "cudaStreamGetFlags",
                                     "cudaStreamGetPriority",
                                     "cudaStreamQuery",
                                     "cudaStreamSynchronize",
                                     "cudaStreamWaitEvent"});

// These are the parts of that list which allocate memory.
inline constexpr auto kTritonAllocations = std::span(kFailableCalls).subspan<0, 3>();
inline constexpr auto kCudaAllocations = std::span(kFailableCalls).subspan<6, 6>();

struct CallFault {
  std::string call;  // This is one of kFailableCalls.
  std::size_t nth = 1;
};

}  // namespace oipcheck::backends
