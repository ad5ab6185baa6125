#include "backends/memory/pinned_pool.h"

namespace oipcheck {

std::optional<Buffer> PinnedPool::acquire(std::size_t size_bytes) {
  if (size_bytes == 0) return Buffer({.location = kPinned}, nullptr);
  const std::scoped_lock lock(mutex_);
  auto block = take_block(size_bytes);
  if (!block) return std::nullopt;
  const View whole = block->view();
  lent_.emplace(whole.data, *std::move(block));
  lent_bytes_ += whole.size;
  return Buffer(whole.subview(0, size_bytes), [this, whole] {
    const std::scoped_lock returning(mutex_);
    idle_.emplace(whole.size, std::move(lent_.extract(whole.data).mapped()));
    lent_bytes_ -= whole.size;
    idle_bytes_ += whole.size;
  });
}

std::optional<Buffer> PinnedPool::take_block(std::size_t size_bytes) {
  if (const auto fit = idle_.lower_bound(size_bytes); fit != idle_.end()) {
    idle_bytes_ -= fit->first;
    return std::move(idle_.extract(fit).mapped());
  }
  if (size_bytes > capacity_bytes_ - lent_bytes_) return std::nullopt;
  while (size_bytes > capacity_bytes_ - lent_bytes_ - idle_bytes_) {
    idle_bytes_ -= idle_.begin()->first;
    idle_.erase(idle_.begin());
  }
  auto block = device_.allocate(kPinned, size_bytes);
  if (!block.ok()) return std::nullopt;
  return *std::move(block);
}

}  // namespace oipcheck
