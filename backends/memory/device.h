#pragma once

#include <memory>
#include <string>
#include <vector>

#include "backends/memory/shared_segment.h"
#include "backends/memory/stream.h"

namespace oipcheck::backends {

enum class DeviceKind : std::uint8_t {
  kSimulated,
  kCuda,
  kStandIn,  // This is the CUDA device's code, on the stand-in for the CUDA runtime.
};

// Memory and copies: CUDA, or a simulation of it. Thread-safe; outlives its buffers and streams.
class Device {
 public:
  virtual ~Device() = default;

  virtual DeviceKind kind() const = 0;
  virtual int gpu_count() const = 0;

  // The contents are undefined. An empty buffer needs no memory.
  Result<Buffer> allocate(Location location, std::size_t size_bytes);

  virtual std::unique_ptr<Stream> create_stream() = 0;

  // Says that a block which stays allocated is between owners. A checking device treats that like a free.
  virtual void recycle(View /*block*/) {}

  // A segment is GPU memory that another process can open by its handle. A new one is on the first GPU.
  virtual SegmentResult create_segment(std::size_t size_bytes) = 0;
  // The handle and the GPU may come from a stranger.
  SegmentResult open_segment(const std::string& handle, std::int64_t gpu);

  // The faults that no call could return, such as misuse and failed clean-up, and any buffer still alive.
  // Call it once all buffers should be gone.
  virtual std::vector<std::string> audit() = 0;

 protected:
  // The location exists and the size is not zero.
  virtual Result<Buffer> allocate_block(Location location, std::size_t size_bytes) = 0;
  // The GPU exists and the handle has the right size.
  virtual SegmentResult open_segment_on(const std::string& handle, int gpu) = 0;
};

// The copies are finished on return. They cost one wait if any involves a GPU, and else none.
Status copy_now(Device& device, std::span<const Copy> copies);
Status copy_now(Device& device, ConstView from, View to);

// Ordinary pageable memory.
Result<Buffer> allocate_cpu(std::size_t size_bytes);

}  // namespace oipcheck::backends
