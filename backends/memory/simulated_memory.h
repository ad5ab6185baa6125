#pragma once

#include <deque>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "backends/memory/exported_memory.h"
#include "backends/memory/stream.h"

namespace oipcheck::backends {

inline constexpr char kFreshPoison = '\xcd';
inline constexpr char kFreedPoison = '\xdd';

// Says whether an address lies within a view.
inline bool contains(ConstView view, const void* address) {
  return std::less_equal<const void*>()(view.data, address) && std::less<const void*>()(address, view.end());
}

inline bool overlap(ConstView first, ConstView second) {
  return std::less<>()(first.data, second.end()) && std::less<>()(second.data, first.end());
}

// SimulatedMemory holds the blocks of the simulated GPUs, and the host memory that they know. Each block has
// an owner, who is audited apart from the others. It is thread-safe.
class SimulatedMemory {
 public:
  using Owner = const void*;

  struct Block {
    View view;              // The program sees this. On a GPU, these addresses fault when they are touched.
    char* bytes = nullptr;  // The contents are really here.
    bool is_freed = false;
  };

  Result<View> allocate(Owner owner, Location location, std::size_t size_bytes, char poison = kFreshPoison,
                        std::size_t max_poisoned_bytes = SIZE_MAX);

  // Keeps the block for a while, poisoned, so that a late write to it can be seen.
  void free(const char* address);

  // Returns the block that holds an address, or else the GPU block that the address has only just missed.
  std::optional<Block> find(const void* address) const;

  // Returns the place where the bytes really are. The view must lie within one block of the memory that it
  // claims, or be pageable memory from elsewhere.
  Result<View> resolve(ConstView view) const;
  Result<Copy> resolve(const Copy& copy) const;

  // Returns the handle by which another process can open the GPU block that starts at this address.
  Result<std::string> export_block(const char* address);
  // Makes a block of the memory that a handle names. Freeing that block leaves its contents alone.
  Result<View> import_block(Owner owner, std::string_view handle);

  // Returns the writes to the owner's freed blocks since its last audit, and its blocks that are still alive.
  std::vector<std::string> audit(Owner owner);
  // Drops all blocks of an owner.
  void forget(Owner owner);

 private:
  struct Record {
    Block block;
    Owner owner = nullptr;
    Buffer storage;
    Buffer addresses;  // Only a GPU block has these.
    std::optional<ExportedMemory> shared;
  };

  struct Account {
    std::deque<const char*> freed;
    std::size_t freed_bytes = 0;
    std::vector<std::string> faults;
  };

  Result<View> add(Record record);
  void release_oldest_freed(Account& account);

  mutable std::mutex mutex_;
  std::map<const void*, Record> records_;
  std::map<Owner, Account> accounts_;
};

}  // namespace oipcheck::backends
