#pragma once

#include <memory>
#include <string>
#include <vector>

#include "backends/memory/memory.h"
#include "backends/tensor/status.h"

namespace oipcheck {

// Use from one thread at a time.
class Stream {
 public:
  virtual ~Stream() = default;

  // A copy that involves a GPU is queued, in order: both buffers must stay alive, `from` unchanged and
  // `to` unread, until wait() returns. A copy from host to host is made at once, ahead of the queue.
  Status copy(ConstView from, View to);

  // When this returns, no queued copy will run any more. On an error, any of them may not have run.
  virtual Status wait() = 0;

 protected:
  // The sizes are equal and not zero.
  virtual Status start_copy(ConstView from, View to) = 0;
};

// Memory and copies: CUDA, or a simulation of it. Thread-safe; outlives its buffers and streams.
class Device {
 public:
  virtual ~Device() = default;

  virtual int gpu_count() const = 0;

  // The contents are undefined. An empty buffer needs no memory.
  Result<Buffer> allocate(Location location, std::size_t size_bytes);

  virtual Result<std::unique_ptr<Stream>> create_stream() = 0;

  // The faults that no call could return, such as misuse and failed clean-up, and any buffer still alive.
  // Call it once all buffers should be gone.
  virtual std::vector<std::string> audit() = 0;

 protected:
  // The location exists and the size is not zero.
  virtual Result<Buffer> allocate_block(Location location, std::size_t size_bytes) = 0;
};

inline bool is_queued(Location from, Location to) { return from.on_gpu() || to.on_gpu(); }

// One copy, finished on return.
Status copy_now(Device& device, ConstView from, View to);

// Ordinary pageable memory.
Result<Buffer> allocate_cpu(std::size_t size_bytes);

}  // namespace oipcheck
