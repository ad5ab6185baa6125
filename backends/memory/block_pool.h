#pragma once

#include <map>
#include <mutex>
#include <optional>

#include "backends/memory/device.h"

namespace oipcheck::backends {

// Blocks of one memory, allocated on demand and kept for reuse. Thread-safe.
class BlockPool {
 public:
  // The blocks in use and those kept never total more than `capacity_bytes`.
  BlockPool(Device& device, Location location, std::size_t capacity_bytes)
      : device_(device), location_(location), capacity_bytes_(capacity_bytes) {}

  std::size_t capacity_bytes() const { return capacity_bytes_; }

  // Nothing if the pool or the device has no room. Drop the block only once no queued copy uses it.
  std::optional<Buffer> acquire(std::size_t size_bytes);

  // Frees the blocks that are not in use.
  void trim();

 private:
  using Blocks = std::multimap<std::size_t, Buffer>;  // By size.

  Blocks::iterator find_or_allocate(std::size_t size_bytes);
  void give_back(Blocks::iterator block);

  Device& device_;
  Location location_;
  std::size_t capacity_bytes_;
  std::mutex mutex_;
  std::size_t lent_bytes_ = 0;
  std::size_t idle_bytes_ = 0;
  Blocks idle_;
  Blocks lent_;
};

inline constexpr std::size_t kDefaultPinnedPoolBytes = std::size_t{256} << 20;

// Where staging blocks come from.
class PinnedPool : public BlockPool {
 public:
  PinnedPool(Device& device, std::size_t capacity_bytes) : BlockPool(device, kPinned, capacity_bytes) {}
};

}  // namespace oipcheck::backends
