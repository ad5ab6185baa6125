#pragma once

#include <memory>
#include <string>
#include <vector>

#include "backends/memory/stream.h"

namespace oipcheck::backends {

// Memory and copies: CUDA, or a simulation of it. Thread-safe; outlives its buffers and streams.
class Device {
 public:
  virtual ~Device() = default;

  virtual int gpu_count() const = 0;

  // The contents are undefined. An empty buffer needs no memory.
  Result<Buffer> allocate(Location location, std::size_t size_bytes);

  virtual std::unique_ptr<Stream> create_stream() = 0;

  // Says that a block which stays allocated is between owners. A checking device treats that like a free.
  virtual void recycle(View /*block*/) {}

  // The faults that no call could return, such as misuse and failed clean-up, and any buffer still alive.
  // Call it once all buffers should be gone.
  virtual std::vector<std::string> audit() = 0;

 protected:
  // The location exists and the size is not zero.
  virtual Result<Buffer> allocate_block(Location location, std::size_t size_bytes) = 0;
};

// One copy, finished on return.
Status copy_now(Device& device, ConstView from, View to);

// Ordinary pageable memory.
Result<Buffer> allocate_cpu(std::size_t size_bytes);

}  // namespace oipcheck::backends
