#pragma once

#include <map>
#include <mutex>
#include <optional>

#include "backends/memory/device.h"

namespace oipcheck {

inline constexpr std::size_t kDefaultPinnedPoolBytes = std::size_t{256} << 20;

// Staging blocks of pinned memory, allocated on demand and kept for reuse. Thread-safe.
class PinnedPool {
 public:
  // The blocks in use and those kept never total more than `capacity_bytes`.
  PinnedPool(Device& device, std::size_t capacity_bytes) : device_(device), capacity_bytes_(capacity_bytes) {}

  // Nothing if the pool or the device has no room. Drop the block only once no queued copy uses it.
  std::optional<Buffer> acquire(std::size_t size_bytes);

 private:
  std::optional<Buffer> take_block(std::size_t size_bytes);

  Device& device_;
  std::size_t capacity_bytes_;
  std::mutex mutex_;
  std::size_t lent_bytes_ = 0;
  std::size_t idle_bytes_ = 0;
  std::multimap<std::size_t, Buffer> idle_;  // By size.
  std::map<const char*, Buffer> lent_;
};

}  // namespace oipcheck
