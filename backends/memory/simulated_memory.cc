#include "backends/memory/simulated_memory.h"

#include <sys/mman.h>

#include <cstring>

#include "backends/memory/device.h"

namespace oipcheck::backends {
namespace {

constexpr std::size_t kMaxFreedBytesKept = std::size_t{16} << 20;
constexpr std::size_t kMaxFreedBlocksKept = 4096;
// So many addresses on each side of a GPU block belong to no other.
constexpr std::size_t kGuardBytes = std::size_t{64} << 10;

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

Result<View> SimulatedMemory::allocate(Owner owner, Location location, std::size_t size_bytes, char poison,
                                       std::size_t max_poisoned_bytes) {
  OIP_ASSIGN(Buffer storage, allocate_cpu(size_bytes));
  char* const bytes = storage.view().data;
  std::memset(bytes, poison, std::min(size_bytes, max_poisoned_bytes));
  return add({{{bytes, size_bytes, location}, bytes}, owner, std::move(storage)});
}

Result<View> SimulatedMemory::add(Record record) {
  View& view = record.block.view;
  if (view.location.on_gpu()) {
    OIP_ASSIGN(record.addresses, reserve_addresses(view.size + 2 * kGuardBytes));
    view.data = record.addresses.view().data + kGuardBytes;
  }
  const View added = view;
  const std::scoped_lock lock(mutex_);
  records_.emplace(added.data, std::move(record));
  return added;
}

void SimulatedMemory::free(const char* address) {
  const std::scoped_lock lock(mutex_);
  Record& record = records_.at(address);
  Block& block = record.block;
  if (record.shared || block.view.size > kMaxFreedBytesKept) {
    records_.erase(address);
    return;
  }
  std::memset(block.bytes, kFreedPoison, block.view.size);
  block.is_freed = true;
  Account& account = accounts_[record.owner];
  account.freed.push_back(address);
  account.freed_bytes += block.view.size;
  while (account.freed_bytes > kMaxFreedBytesKept || account.freed.size() > kMaxFreedBlocksKept)
    release_oldest_freed(account);
}

void SimulatedMemory::release_oldest_freed(Account& account) {
  const auto entry = records_.extract(account.freed.front());
  const Block& block = entry.mapped().block;
  account.freed.pop_front();
  account.freed_bytes -= block.view.size;
  if (!is_all_poison({block.bytes, block.view.size}))
    account.faults.push_back(
        fmt::format("{} memory was written after it was freed", name_of(block.view.location)));
}

std::optional<SimulatedMemory::Block> SimulatedMemory::find(const void* address) const {
  const std::scoped_lock lock(mutex_);
  const auto holds_it = [&](const Record& record) {
    return contains(record.block.view, address) || contains(record.addresses.view(), address);
  };
  const auto after = records_.upper_bound(address);
  if (after != records_.begin() && holds_it(std::prev(after)->second)) return std::prev(after)->second.block;
  if (after != records_.end() && holds_it(after->second)) return after->second.block;
  return std::nullopt;
}

// A freed block still resolves, as it may on CUDA. Reading it gives poison, and the audit finds a write.
Result<View> SimulatedMemory::resolve(ConstView view) const {
  const std::optional<Block> block = find(view.data);
  if (!block && view.location == kCpu) return View{const_cast<char*>(view.data), view.size, kCpu};
  if (block && block->view.location == view.location && contains(block->view, view.data)) {
    const auto offset = static_cast<std::size_t>(view.data - block->view.data);
    if (view.size <= block->view.size - offset) return View{block->bytes + offset, view.size, view.location};
  }
  return internal_error("{} bytes said to be in {} memory are not within a block there", view.size,
                        name_of(view.location));
}

Result<Copy> SimulatedMemory::resolve(const Copy& copy) const {
  OIP_ASSIGN(const View from, resolve(copy.from));
  OIP_ASSIGN(const View to, resolve(copy.to));
  return Copy{from, to};
}

Result<std::string> SimulatedMemory::export_block(const char* address) {
  const std::scoped_lock lock(mutex_);
  Record& record = records_.at(address);
  if (!record.shared) {
    OIP_ASSIGN(record.shared, ExportedMemory::create(record.block.view.size, record.block.view.location.gpu));
    std::memcpy(record.shared->bytes().data, record.block.bytes, record.block.view.size);
    record.block.bytes = record.shared->bytes().data;
    record.storage = {};
  }
  return record.shared->handle();
}

Result<View> SimulatedMemory::import_block(Owner owner, std::string_view handle) {
  OIP_ASSIGN(ExportedMemory shared, ExportedMemory::open(handle));
  const View bytes = shared.bytes();
  const Block block{{nullptr, bytes.size, {MemoryType::kGpu, shared.gpu()}}, bytes.data};
  return add({.block = block, .owner = owner, .shared = std::move(shared)});
}

std::vector<std::string> SimulatedMemory::audit(Owner owner) {
  const std::scoped_lock lock(mutex_);
  Account& account = accounts_[owner];
  while (!account.freed.empty()) release_oldest_freed(account);
  for (const auto& [address, record] : records_) {
    if (record.owner != owner) continue;
    const View view = record.block.view;
    account.faults.push_back(
        fmt::format("{} bytes of {} memory were never freed", view.size, name_of(view.location)));
  }
  return std::exchange(account.faults, {});
}

void SimulatedMemory::forget(Owner owner) {
  const std::scoped_lock lock(mutex_);
  accounts_.erase(owner);
  std::erase_if(records_, [&](const auto& entry) { return entry.second.owner == owner; });
}

}  // namespace oipcheck::backends
