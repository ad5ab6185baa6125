// These are the API's functions that choose and describe a GPU.
#include <cstring>

#include "backends/cudart/runtime.h"

// NOLINTBEGIN(readability-identifier-naming)
namespace oipcheck::backends::cudart {
namespace {

struct Property {
  int attribute;  // This is its number as a cudaDeviceAttr.
  int value;
  std::size_t offset_in_12;  // These are its places in the cudaDeviceProp of each version.
  std::size_t offset_in_13;
};

constexpr auto kProperties = std::to_array<Property>({
    {1, kMaxThreadsInABlock, 320, 320},
    {2, kMaxBlockSize[0], 324, 324},
    {3, kMaxBlockSize[1], 328, 328},
    {4, kMaxBlockSize[2], 332, 332},
    {5, kMaxGridSize[0], 336, 336},
    {6, kMaxGridSize[1], 340, 340},
    {7, kMaxGridSize[2], 344, 344},
    {8, 48 << 10, 296, 296},                       // sharedMemPerBlock
    {10, 32, 308, 308},                            // warpSize
    {16, 4, 388, 384},                             // multiProcessorCount
    {18, 0, 396, 388},                             // integrated
    {19, 1, 400, 392},                             // canMapHostMemory
    {31, 1, 576, 560},                             // concurrentKernels
    {39, kMaxThreadsOnAMultiprocessor, 624, 604},  // maxThreadsPerMultiProcessor
    {41, 1, 604, 588},                             // unifiedAddressing
    {75, 9, 360, 360},                             // major
    {76, 0, 364, 364},                             // minor
    {83, 1, 652, 636},                             // managedMemory
    {106, kMaxBlocksOnAMultiprocessor, 712, 688},  // maxBlocksPerMultiProcessor
    {115, 1, 744, 720},                            // memoryPoolsSupported
});

// The properties that are not listed above are zero.
Error describe_gpu(std::string_view call, char* properties, int gpu, int version) {
  constexpr std::string_view kName = "oipcheck simulated device";
  constexpr std::size_t kOffsetOfTotalMemory = 288;
  return api_call(call, [&] {
    if (properties == nullptr) return Error::kInvalidValue;
    if (!is_a_gpu(gpu)) return Error::kInvalidDevice;
    std::memset(properties, 0, version == 12 ? 1032 : 1008);
    std::ranges::copy(kName, properties);
    std::memcpy(properties + kOffsetOfTotalMemory, &kGpuMemoryBytes, sizeof kGpuMemoryBytes);
    for (const Property& property : kProperties) {
      const std::size_t offset = version == 12 ? property.offset_in_12 : property.offset_in_13;
      std::memcpy(properties + offset, &property.value, sizeof property.value);
    }
    return Error::kSuccess;
  });
}

}  // namespace

OIP_CUDA_API Error cudaGetDeviceCount(int* count) {
  return api_call(__func__, [&] { return give(count, kMaxGpus); });
}

OIP_CUDA_API Error cudaGetDevice(int* gpu) {
  return api_call(__func__, [&] { return give(gpu, this_thread().gpu); });
}

OIP_CUDA_API Error cudaSetDevice(int gpu) {
  return api_call(__func__, [&] {
    if (!is_a_gpu(gpu)) return Error::kInvalidDevice;
    this_thread().gpu = gpu;
    this_thread().has_chosen_gpu = true;
    return Error::kSuccess;
  });
}

// The flags say how a thread waits, which changes no result.
OIP_CUDA_API Error cudaSetDeviceFlags(unsigned /*flags*/) {
  return api_call(__func__, [] { return Error::kSuccess; });
}

OIP_CUDA_API Error cudaGetDeviceProperties_v2(char* properties, int gpu) {
  return describe_gpu("cudaGetDeviceProperties", properties, gpu, 12);
}

OIP_CUDA_API Error cudaGetDeviceProperties(char* properties, int gpu) {
  return describe_gpu(__func__, properties, gpu, 13);
}

OIP_CUDA_API Error cudaDeviceGetAttribute(int* value, int attribute, int gpu) {
  return api_call(__func__, [&] {
    if (!is_a_gpu(gpu)) return Error::kInvalidDevice;
    const auto* const property = std::ranges::find(kProperties, attribute, &Property::attribute);
    return give(value, property == kProperties.end() ? 0 : property->value);
  });
}

OIP_CUDA_API Error cudaDriverGetVersion(int* version) {
  return api_call(__func__, [&] { return give(version, 13000); });
}

OIP_CUDA_API Error cudaDeviceGetStreamPriorityRange(int* least, int* greatest) {
  return api_call(__func__, [&] {
    give(least, 0);
    give(greatest, -5);
    return Error::kSuccess;
  });
}

OIP_CUDA_API Error cudaDeviceCanAccessPeer(int* can, int gpu, int peer) {
  return api_call(__func__, [&] {
    if (!is_a_gpu(gpu) || !is_a_gpu(peer)) return Error::kInvalidDevice;
    return give(can, gpu == peer ? 0 : 1);
  });
}

OIP_CUDA_API Error cudaDeviceEnablePeerAccess(int peer, unsigned flags) {
  return api_call(__func__, [&] {
    if (flags != 0) return Error::kInvalidValue;
    if (!is_a_gpu(peer) || peer == this_thread().gpu) return Error::kInvalidDevice;
    const bool is_new = runtime().peers.emplace(this_thread().gpu, peer).second;
    return is_new ? Error::kSuccess : Error::kPeerAccessAlreadyEnabled;
  });
}

OIP_CUDA_API Error cudaDeviceDisablePeerAccess(int peer) {
  return api_call(__func__, [&] {
    if (!is_a_gpu(peer)) return Error::kInvalidDevice;
    return runtime().peers.erase({this_thread().gpu, peer}) > 0 ? Error::kSuccess
                                                                : Error::kPeerAccessNotEnabled;
  });
}

}  // namespace oipcheck::backends::cudart
// NOLINTEND(readability-identifier-naming)
