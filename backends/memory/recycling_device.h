#pragma once

#include <deque>

#include "backends/memory/block_pool.h"
#include "backends/memory/device_wrapper.h"

namespace oipcheck::backends {

// Keeps freed pinned and GPU blocks for reuse, up to a limit for each memory, so that a server in its steady
// state calls neither cudaMalloc nor cudaHostAlloc.
class RecyclingDevice final : public DeviceWrapper {
 public:
  explicit RecyclingDevice(Device& inner, std::size_t kept_bytes = std::size_t{1} << 30);

  std::vector<std::string> audit() override;

 private:
  Result<Buffer> allocate_block(Location location, std::size_t size_bytes) override;

  std::deque<BlockPool> pools_;  // One for each GPU, then the pinned one.
};

}  // namespace oipcheck::backends
