#include "backends/memory/block_pool.h"

#include <bit>

namespace oipcheck::backends {

std::optional<Buffer> BlockPool::acquire(std::size_t size_bytes) {
  if (size_bytes == 0) return Buffer({.location = location_}, nullptr);
  const std::scoped_lock lock(mutex_);
  const auto found = find_or_allocate(size_bytes);
  if (found == idle_.end()) return std::nullopt;
  const auto block = lent_.insert(idle_.extract(found));
  idle_bytes_ -= block->first;
  lent_bytes_ += block->first;
  return Buffer(block->second.view().subview(0, size_bytes), [this, block] { give_back(block); });
}

void BlockPool::trim() {
  const std::scoped_lock lock(mutex_);
  idle_.clear();
  idle_bytes_ = 0;
}

BlockPool::Blocks::iterator BlockPool::find_or_allocate(std::size_t size_bytes) {
  if (const auto fit = idle_.lower_bound(size_bytes); fit != idle_.end()) return fit;
  const std::size_t room = capacity_bytes_ - lent_bytes_;
  if (size_bytes > room) return idle_.end();
  // Where there is plenty of room, a power of two also serves the slightly larger batch that comes next.
  if (size_bytes <= room / 8) size_bytes = std::bit_ceil(size_bytes);
  while (size_bytes > room - idle_bytes_) {
    idle_bytes_ -= idle_.begin()->first;
    idle_.erase(idle_.begin());
  }
  auto allocated = device_.allocate(location_, size_bytes);
  if (!allocated.ok()) return idle_.end();
  const auto block = idle_.emplace(size_bytes, *std::move(allocated));
  idle_bytes_ += size_bytes;
  return block;
}

// Runs in destructors, so it moves the node rather than allocate one.
void BlockPool::give_back(Blocks::iterator block) {
  const std::scoped_lock lock(mutex_);
  device_.recycle(block->second.view());
  lent_bytes_ -= block->first;
  idle_bytes_ += block->first;
  idle_.insert(lent_.extract(block));
}

}  // namespace oipcheck::backends
