// These are the types of the CUDA runtime's C API. Their layouts and numbers are NVIDIA's, and are the same
// in versions 12 and 13. They are declared here so that the stand-in can be built with no toolkit.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

// Marks a function that the stand-in exports.
#define OIP_CUDA_API extern "C" __attribute__((visibility("default")))

// NOLINTBEGIN(performance-enum-size)
namespace oipcheck::backends::cudart {

enum class Error : int {
  kSuccess = 0,
  kInvalidValue = 1,
  kMemoryAllocation = 2,
  kInvalidConfiguration = 9,
  kInvalidPitchValue = 12,
  kInvalidSymbol = 13,
  kInvalidMemcpyDirection = 21,
  kInsufficientDriver = 35,
  kMissingConfiguration = 52,
  kInvalidDeviceFunction = 98,
  kNoDevice = 100,
  kInvalidDevice = 101,
  kDeviceUninitialized = 201,
  kNoKernelImageForDevice = 209,
  kInvalidResourceHandle = 400,
  kNotReady = 600,
  kIllegalAddress = 700,
  kPeerAccessAlreadyEnabled = 704,
  kPeerAccessNotEnabled = 705,
  kHostMemoryAlreadyRegistered = 712,
  kHostMemoryNotRegistered = 713,
  kMisalignedAddress = 716,
  kLaunchFailure = 719,
  kNotPermitted = 800,
  kNotSupported = 801,
  kUnknown = 999,
};

enum class CopyKind : int { kHostToHost, kHostToDevice, kDeviceToHost, kDeviceToDevice, kDefault };

// The API's handles are pointers. Here they are serial numbers, so a stale one can do no harm.
enum class StreamHandle : std::uintptr_t { kDefault, kLegacy, kPerThread };
enum class EventHandle : std::uintptr_t {};

inline constexpr unsigned kNonBlockingStream = 1;
inline constexpr unsigned kEventWithoutTiming = 2;

struct Dim3 {
  unsigned x;
  unsigned y;
  unsigned z;
};

struct PointerAttributes {
  enum class Type : int { kUnregistered, kHost, kDevice, kManaged };

  Type type;
  int gpu;
  const void* device_pointer;
  const void* host_pointer;
};

struct IpcMemoryHandle {
  std::array<char, 64> bytes;
};

using HostFunction = void (*)(void* data);
using StreamCallback = void (*)(StreamHandle stream, Error status, void* data);

// Each simulated GPU claims to have so much memory.
inline constexpr std::size_t kGpuMemoryBytes = std::size_t{16} << 30;
inline constexpr int kMaxThreadsInABlock = 1024;
inline constexpr int kMaxThreadsOnAMultiprocessor = 2048;
inline constexpr int kMaxBlocksOnAMultiprocessor = 32;
inline constexpr std::array<int, 3> kMaxBlockSize{1024, 1024, 64};
inline constexpr std::array<int, 3> kMaxGridSize{0x7fffffff, 65535, 65535};

}  // namespace oipcheck::backends::cudart
// NOLINTEND(performance-enum-size)
