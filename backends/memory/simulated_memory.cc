#include "backends/memory/simulated_memory.h"

#include <sys/mman.h>

#include <cstring>

#include "backends/memory/device.h"

namespace oipcheck::backends {
namespace {

constexpr std::size_t kMaxFreedBytesKept = std::size_t{16} << 20;
constexpr std::size_t kMaxFreedBlocksKept = 4096;

Result<Buffer> reserve_addresses(std::size_t size_bytes) {
  void* const address =
      mmap(nullptr, size_bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (address == MAP_FAILED) return internal_error("cannot reserve {} bytes of addresses", size_bytes);
  return Buffer({static_cast<char*>(address), size_bytes}, [=] { munmap(address, size_bytes); });
}

bool is_all_poison(View bytes) {
  return bytes.data[0] == kFreedPoison && std::memcmp(bytes.data, bytes.data + 1, bytes.size - 1) == 0;
}

}  // namespace

Result<View> SimulatedMemory::allocate(Location location, std::size_t size_bytes) {
  Block block;
  OIP_ASSIGN(block.storage, allocate_cpu(size_bytes));
  std::memset(block.storage.view().data, kFreshPoison, size_bytes);
  if (location.on_gpu()) {
    OIP_ASSIGN(block.addresses, reserve_addresses(size_bytes));
  }
  const View view{(location.on_gpu() ? block.addresses : block.storage).view().data, size_bytes, location};
  block.view = view;
  blocks_.emplace(view.data, std::move(block));
  return view;
}

void SimulatedMemory::free(const char* address) {
  const Block& block = blocks_.at(address);
  std::memset(block.storage.view().data, kFreedPoison, block.view.size);
  freed_.push_back(address);
  freed_bytes_ += block.view.size;
  while (freed_bytes_ > kMaxFreedBytesKept || freed_.size() > kMaxFreedBlocksKept) release_oldest_freed();
}

void SimulatedMemory::release_oldest_freed() {
  const auto entry = blocks_.extract(freed_.front());
  const Block& block = entry.mapped();
  freed_.pop_front();
  freed_bytes_ -= block.view.size;
  if (!is_all_poison(block.storage.view()))
    faults_.push_back(fmt::format("{} memory was written after it was freed", name_of(block.view.location)));
}

// A freed block still resolves, as it may on CUDA. Reading it gives poison, and the audit finds a write.
Result<View> SimulatedMemory::resolve(ConstView view) const {
  const auto after = blocks_.upper_bound(view.data);
  if (after != blocks_.begin() && std::less<>()(view.data, std::prev(after)->second.view.end())) {
    const Block& block = std::prev(after)->second;
    const auto offset = static_cast<std::size_t>(view.data - block.view.data);
    if (block.view.location == view.location && view.size <= block.view.size - offset)
      return View{block.storage.view().data + offset, view.size, view.location};
  } else if (view.location == kCpu) {
    return View{const_cast<char*>(view.data), view.size, kCpu};
  }
  return internal_error("{} bytes said to be in {} memory are not within a block there", view.size,
                        name_of(view.location));
}

Result<Copy> SimulatedMemory::resolve(const Copy& copy) const {
  OIP_ASSIGN(const View from, resolve(copy.from));
  OIP_ASSIGN(const View to, resolve(copy.to));
  return Copy{from, to};
}

std::vector<std::string> SimulatedMemory::audit() {
  while (!freed_.empty()) release_oldest_freed();
  for (const auto& [address, block] : blocks_) {
    faults_.push_back(
        fmt::format("{} bytes of {} memory were never freed", block.view.size, name_of(block.view.location)));
  }
  return std::exchange(faults_, {});
}

}  // namespace oipcheck::backends
